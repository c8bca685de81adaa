"""Layers and whole models, in C++ and in Python, against PyTorch's.

The cases are those of tests/nn/record, a C++ program that writes down what its modules compute.
"""

import inspect
import subprocess
from pathlib import Path

import models
import pytest
import torch
from safetensors import safe_open

import retape as rt

PROGRAM = Path(rt.__file__).parents[2] / "bin" / "record_nn"

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.nn.utils.weight_norm` is deprecated", "ignore:enable_nested_tensor is True"
)


class Record:
    def __init__(self, path):
        with safe_open(path, "pt") as file:
            self.notes = file.metadata()
            self.tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118

    def under(self, prefix, library=torch):
        return {
            key.removeprefix(prefix): library.from_dlpack(tensor.clone())
            for key, tensor in self.tensors.items()
            if key.startswith(prefix)
        }

    def layer(self, library):
        names = {**vars(library.nn), "w": library.tensor([0.5, 1.0, 2.0])}
        return eval(self.notes["layer"], names)


@pytest.fixture(autouse=True)
def in_float64():
    for library in rt, torch:
        library.set_default_dtype(library.float64)
    yield
    for library in rt, torch:
        library.set_default_dtype(library.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    subprocess.run([PROGRAM, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def records(folder):
    return [Record(path) for path in sorted(folder.glob("layer*"))]


def copied(prefix, named):
    return {
        f"{prefix}{name}": torch.from_dlpack(tensor.detach()).clone()
        for name, tensor in named
        if tensor is not None
    }


def flatten(outputs):
    if isinstance(outputs, tuple):
        return [tensor for output in outputs for tensor in flatten(output)]
    return [outputs]


def run_pass(library, layer, record):
    """What add_pass does in C++."""
    inputs = [tensor for _, tensor in sorted(record.under("input/", library).items())]
    leaves = [tensor.requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    operands = [leaf.clone() for leaf in leaves]
    layer.zero_grad()
    names = {"m": layer, "x": operands, "rnn": library.nn.utils.rnn}
    outputs = flatten(eval(record.notes["call"], names))
    present = (output.flatten() for output in outputs if output is not None)
    sum((y * library.arange(len(y)).double().cos()).sum() for y in present).backward()
    return {
        **copied("output.", enumerate(outputs)),
        **copied("operand.", enumerate(operands)),
        **copied("grad.", enumerate(leaf.grad for leaf in [*leaves, *layer.parameters()])),
        **copied("state.", layer.state_dict().items()),
    }


def assert_close(ours, theirs, label, tolerance=1e-10):
    torch.testing.assert_close(
        ours, theirs, rtol=tolerance, atol=tolerance, msg=lambda text: f"{label}: {text}"
    )


def test_every_layer_has_a_case(records):
    def layers(names):
        return {name for name in names if isinstance(getattr(rt.nn, name), type)}

    recorded = {record.notes["layer"].partition("(")[0] for record in records}
    bases = "Module Parameter Buffer RNNBase RNNCellBase"
    containers = "Sequential ModuleList ModuleDict ParameterList ParameterDict Unlisted"
    assert layers(dir(rt.nn)) - recorded == {*bases.split(), *containers.split()}


def test_layers_give_pytorchs_outputs_gradients_and_statistics(records):
    for record in records:
        theirs, ours = record.layer(torch), record.layer(rt)
        theirs.load_state_dict(record.under("start/"))
        ours.load_state_dict(record.under("start/", rt))
        for mode in "train", "again", "eval":
            label = f"{record.notes['layer']} called as {record.notes['call']}, {mode}"
            expected = run_pass(torch, theirs.train(mode != "eval"), record)
            if isinstance(theirs, torch.nn.Hardsigmoid):  # its slope of 1 / 6 is a float32 there
                expected["grad.0"] /= 6 * torch.tensor(1 / 6).float().item()
            assert_close(record.under(f"{mode}/"), expected, f"C++ {label}")
            assert_close(run_pass(rt, ours.train(mode != "eval"), record), expected, label)


def test_layers_have_pytorchs_names_order_and_summary(records):
    for record in records:
        theirs, ours = record.layer(torch), record.layer(rt)
        assert record.notes["keys"].split() == list(ours.state_dict()) == list(theirs.state_dict())
        names = [list(dict(layer.named_parameters())) for layer in (ours, theirs)]
        assert record.notes["parameters"].split() == names[0] == names[1]
        summary, _, last_line = record.notes["summary"].rpartition("\n")
        assert summary == repr(ours) == repr(theirs).replace("NonDynamicallyQuantizable", "")
        assert last_line.split()[0] == f"{sum(p.numel() for p in theirs.parameters()):,}"


def test_one_seed_gives_the_same_first_values_in_both_languages(records):
    for record in records:
        rt.manual_seed(0)
        state = copied("", record.layer(rt).state_dict().items())
        assert_close(record.under("new/"), state, record.notes["layer"], 0)


def test_signatures_are_pytorchs():
    def described(function):
        left_out = "self", "min_value", "max_value"
        return [
            (
                p.name,
                p.default.__name__
                if inspect.isroutine(p.default) or p.name == "activation"
                else p.default,
            )
            for p in inspect.signature(function).parameters.values()
            if p.name not in left_out and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]

    differing = {
        f"{name}.{method}"
        for name, ours in vars(rt.nn).items()
        if isinstance(ours, type) and issubclass(ours, rt.nn.Module)
        for method in ("__init__", "forward")
        if described(getattr(ours, method)) != described(getattr(getattr(torch.nn, name), method))
    }
    hidden_by_pytorch = {"RNN.__init__", "GRU.__init__", "LSTM.__init__"}
    bases = {"RNNBase.forward", "RNNCellBase.__init__", "RNNCellBase.forward"}
    assert differing == hidden_by_pytorch | bases


def train(library, name, record):
    """What Recorder::training does in C++."""
    model = getattr(models, name)(library)
    model.load_state_dict(record.under("start/", library))
    data = record.under("", library)
    adam = library.optim.Adam(model.parameters(), lr=1e-2)

    def loss_on(batch):
        logits = model(data["inputs"][batch]).flatten(0, -2)
        return library.nn.functional.cross_entropy(logits, data["targets"][batch].flatten())

    losses = []
    for step in range(50):
        adam.zero_grad()
        loss = loss_on(step % len(data["inputs"]))
        loss.backward()
        adam.step()
        losses.append(loss.item())
    model.eval()
    return [*losses, loss_on(0).item()]


@pytest.mark.parametrize("name", ["mlp", "resnet", "transformer", "lstm"])
def test_fifty_steps_follow_pytorchs_losses(folder, name):
    record = Record(folder / f"{name}.safetensors")
    expected = train(torch, name, record)
    assert expected[45] < 0.7 * expected[0]
    assert record.tensors["losses"].tolist() == pytest.approx(expected, rel=0, abs=1e-8)
    assert train(rt, name, record) == pytest.approx(expected, rel=0, abs=1e-8)
