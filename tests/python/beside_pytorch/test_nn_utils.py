"""nn.utils, optim.swa_utils and backward hooks against PyTorch's, each case run in both."""

import inspect
import operator
import runpy
from pathlib import Path

import pytest
import torch

import retape as rt

pytestmark = pytest.mark.filterwarnings("ignore:`torch.nn.utils.weight_norm` is deprecated")

HOOK_CASES = runpy.run_path(str(Path(__file__).parents[1] / "test_module_hooks.py"))


@pytest.mark.parametrize(
    "name",
    [n for n, f in HOOK_CASES.items() if n.startswith("test_") and inspect.signature(f).parameters],
)
@pytest.mark.filterwarnings("ignore:Full backward hook is firing", "ignore:Using a non-full")
def test_pytorch_passes_the_tests_of_hooks_and_members(name):
    HOOK_CASES[name](torch)


def plain(value):
    """With copies of all tensors as PyTorch's, and without the strings, which must be equal."""
    if isinstance(value, rt.Tensor | torch.Tensor):
        return torch.from_dlpack(value.detach()).clone()
    if isinstance(value, dict):
        return {f"{i} {key}": plain(item) for i, (key, item) in enumerate(value.items())}
    if isinstance(value, str):
        return {value: 0}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def agree(case):
    """`case(t)` yields the same things with either library."""
    found = [[plain(item) for item in case(library)] for library in (rt, torch)]
    torch.testing.assert_close(*found, rtol=1e-10, atol=1e-10)


def values(t, *shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return t.from_dlpack(torch.randn(shape, dtype=torch.float64, generator=generator))


def filled(t, module, seed=0):
    for i, tensor in enumerate(module.double().state_dict().values()):
        if tensor.is_floating_point():
            tensor.copy_(values(t, *tensor.shape, seed=seed + i))
    return module


@pytest.mark.parametrize(
    "name",
    """
    nn.utils.weight_norm nn.utils.remove_weight_norm nn.utils.spectral_norm
    nn.utils.remove_spectral_norm nn.utils.parametrizations.weight_norm
    nn.utils.parametrizations.spectral_norm nn.utils.parametrize.register_parametrization
    nn.utils.parametrize.remove_parametrizations nn.utils.parametrize.is_parametrized
    nn.utils.rnn.PackedSequence nn.utils.rnn.pad_sequence nn.utils.rnn.unpad_sequence
    nn.utils.rnn.pack_padded_sequence nn.utils.rnn.pad_packed_sequence nn.utils.rnn.pack_sequence
    nn.utils.rnn.unpack_sequence nn.Transformer.generate_square_subsequent_mask
    nn.Module.register_full_backward_hook nn.Module.register_full_backward_pre_hook
    optim.swa_utils.AveragedModel optim.swa_utils.update_bn optim.swa_utils.get_ema_avg_fn
    optim.swa_utils.get_ema_multi_avg_fn
    """.split(),
)
def test_signatures_are_pytorchs(name):
    ours, theirs = (inspect.signature(operator.attrgetter(name)(t)).parameters for t in (rt, torch))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("lengths", [[4, 2, 2, 1], [2, 1, 4, 2, 4], [3]])
def test_padding_and_packing(lengths, batch_first):
    def case(t):
        rnn, is_sorted = t.nn.utils.rnn, lengths == sorted(lengths, reverse=True)
        sequences = [values(t, n, 2, 3, seed=i).requires_grad_() for i, n in enumerate(lengths)]
        padded = rnn.pad_sequence(sequences, batch_first, -1.5)
        packed = rnn.pack_padded_sequence(padded, t.tensor(lengths), batch_first, is_sorted)
        again, found = rnn.pad_packed_sequence(packed, batch_first, 2.0, 6)
        yield padded, packed, again, found, rnn.pad_sequence(sequences, batch_first, 3.0, "left")
        yield t.autograd.grad((again * values(t, *again.shape)).sum(), sequences)
        yield rnn.pack_sequence(sequences, is_sorted), rnn.unpack_sequence(packed)
        yield rnn.unpad_sequence(again.detach(), found, batch_first)
        yield packed.float(), packed.long(), rnn.PackedSequence(*packed[:3])
        yield rnn.pad_sequence([t.tensor([1, 2]), t.tensor([3])], batch_first, 9)
        yield rnn.pad_sequence(t.tensor([[True], [False]]), batch_first)

    agree(case)


def test_the_subsequent_mask():
    def case(t):
        for size, dtype in (3, None), (0, None), (2, t.float64), (3, t.bool):
            yield t.nn.Transformer.generate_square_subsequent_mask(size, dtype=dtype)

    agree(case)


@pytest.mark.parametrize("form", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(
    ("spelling", "name", "options"),
    [
        ("Linear(3, 2)", "weight", {}),
        ("Linear(3, 2)", "weight", {"dim": None}),
        ("Linear(3, 2)", "bias", {}),
        ("Conv1d(4, 2, 2)", "weight", {"dim": 1}),
        ("ConvTranspose1d(4, 2, 2)", "weight", {}),
        ("GRUCell(3, 2)", "weight_ih", {}),
    ],
)
def test_a_normalised_layer_trains_and_is_made_plain(form, is_older, spelling, name, options):
    def case(t):
        utils = t.nn.utils if is_older else t.nn.utils.parametrizations
        layer = filled(t, eval(spelling, vars(t.nn)))
        getattr(utils, form)(layer, name, **options)
        yield repr(layer), dict(layer.named_parameters())
        sgd, x = t.optim.SGD(filled(t, layer, 5).parameters(), 0.1), values(t, 4, 3)
        for mode in True, True, False:
            sgd.zero_grad()
            (layer.train(mode)(x).sin() * layer(x)).sum().backward()
            sgd.step()
            yield layer.state_dict()
        if is_older:
            getattr(utils, f"remove_{form}")(layer, name)
        else:
            t.nn.utils.parametrize.remove_parametrizations(layer, name)
        yield repr(layer), dict(layer.named_parameters()), layer.state_dict(), layer(x)

    agree(case)


def test_a_spectrally_normalised_layer_is_initialised_through_its_weight():
    def case(t):
        layer = t.nn.utils.spectral_norm(t.nn.Linear(2, 2))
        layer.weight.data.fill_(3)
        yield layer.weight_orig

    agree(case)


def test_the_newer_weight_norm_loads_the_older_ones_state_and_takes_a_weight():
    def case(t):
        older = filled(t, t.nn.Sequential(t.nn.utils.weight_norm(t.nn.Linear(3, 2))))
        net = t.nn.Sequential(t.nn.utils.parametrizations.weight_norm(t.nn.Linear(3, 2))).double()
        net.load_state_dict(older.state_dict())
        yield net.state_dict(), net[0].weight
        net[0].weight = values(t, 2, 3)
        yield net.state_dict(), net[0].weight

    agree(case)


@pytest.mark.parametrize("leave", [False, True])
def test_parametrizations_of_ones_own_stack(leave):
    def case(t):
        class Doubled(t.nn.Module):
            def forward(self, x):
                return 2 * x

            def right_inverse(self, x):
                return x / 2

        parametrize, norm = t.nn.utils.parametrize, filled(t, t.nn.BatchNorm1d(2))
        weight = norm.weight
        parametrize.register_parametrization(norm, "weight", Doubled())
        parametrize.register_parametrization(norm, "weight", t.nn.Tanh())
        parametrize.register_parametrization(norm, "running_var", t.nn.Softplus())
        yield norm.state_dict(), list(dict(norm.named_buffers())), norm.eval()(values(t, 3, 2))
        yield type(norm).__name__, parametrize.type_before_parametrizations(norm).__name__
        for name in "weight", "running_var":
            parametrize.remove_parametrizations(norm, name, leave)
            yield parametrize.is_parametrized(norm), parametrize.is_parametrized(norm, name)
        yield norm.state_dict(), norm.weight is weight, type(norm).__name__

    agree(case)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        "{}",
        "dict(avg_fn=get_swa_avg_fn())",
        "dict(avg_fn=get_ema_avg_fn(0.7))",
        "dict(multi_avg_fn=get_ema_multi_avg_fn(0.7))",
        "dict(avg_fn=lambda a, b, n: a + b / n)",
        "dict(multi_avg_fn=lambda a, b, n: [x.add_(y * n) for x, y in zip(a, b)])",
        "dict(avg_fn=lambda *given: get_swa_avg_fn()(*given))",
        "dict(multi_avg_fn=lambda a, b, n: get_ema_multi_avg_fn(0.7)(a, b, None))",
    ],
)
def test_averages_and_their_batch_norms(options, use_buffers):
    def case(t):
        swa = t.optim.swa_utils
        net = t.nn.Sequential(t.nn.Linear(3, 2), t.nn.BatchNorm1d(2)).double()
        average = swa.AveragedModel(net, use_buffers=use_buffers, **eval(options, {**vars(swa)}))
        for step in range(4):
            average.update_parameters(filled(t, net, 10 * step))
            yield average.state_dict()
        swa.update_bn([(values(t, 5, 3, seed=i), None) for i in range(3)], average.eval())
        yield average.state_dict(), average(values(t, 2, 3)), average.module[1].momentum

    agree(case)
