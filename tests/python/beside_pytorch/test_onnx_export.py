"""retape's exports, as onnx.checker and onnxruntime judge them."""

import io
import math
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import retape
from retape import nn
from retape.nn import functional as F

PROGRAM = Path(retape.__file__).parents[2] / "bin" / "export_samples"


def session_of(data):
    onnx.checker.check_model(onnx.load_from_string(data), full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options)


def run(session, inputs):
    names = [each.name for each in session.get_inputs()]
    return session.run(None, {n: x.detach().numpy() for n, x in zip(names, inputs, strict=True)})


def exported(model, args, **options):
    file = io.BytesIO()
    retape.onnx.export(model, args, file, **options)
    return file.getvalue()


def flat(result):
    if isinstance(result, retape.Tensor):
        return [result]
    return [tensor for part in result if part is not None for tensor in flat(part)]


def assert_close(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, wanted.detach().numpy(), 1e-4, 1e-5, strict=True)


def test_every_sample_that_exports_gives_its_results_in_onnxruntime(tmp_path):
    subprocess.run([PROGRAM, tmp_path], check=True)
    files = sorted(tmp_path.glob("*.onnx"))
    assert len(files) > 600
    failures = []
    for file in files:
        values = retape.io.load_flat(file.with_suffix(".safetensors"))
        inputs = [x for name, x in values.items() if name.startswith("input")]
        expected = [x for name, x in values.items() if name.startswith("result")]
        try:
            results = run(session_of(file.read_bytes()), inputs)
            if "random" in values.metadata:
                assert [x.shape for x in results] == [tuple(x.shape) for x in expected]
            else:
                assert_close(results, expected)
        except Exception as error:
            failures.append(f"{file.stem}, {values.metadata['text']}: {str(error)[:400]}")
    assert not failures, "\n".join(failures)


class Calling(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def residual_cnn(m, x):
    x = F.max_pool2d(m.norm(m.first(x)).relu_(), 3, 2, 1, ceil_mode=True)
    x += m.second(F.pad(x, (1, 1, 1, 1), mode="reflect"))
    return m.head(F.adaptive_avg_pool2d(x, 2).view(x.size(0), -1)).log_softmax(1)


def decoder(m, z):
    x = m.up(m.first(z).view(-1, 4, 3, 3))
    x = F.interpolate(F.silu(m.norm(x)), scale_factor=1.5, mode="bilinear")
    return F.pixel_shuffle(F.interpolate(x, scale_factor=2), 2).sigmoid()


def language_model(m, tokens):
    batch, length = tokens.shape
    x = m.embed(tokens) + m.places(retape.arange(length))
    q, k, v = m.qkv(m.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + F.gelu(mixed.transpose(1, 2).reshape(batch * length, 8)).view(batch, length, 8)
    return F.linear(x[:, -1], m.embed.weight)


def pair_energy(m, x):
    n = len(x)
    squares = (x[:, None] - x[None]).square().sum(-1) + retape.eye(n)
    energies = m.net(squares.sqrt().view(n * n, 1)).view(n, n)
    return energies.triu(1).sum() / (n * (n + 1) // 2)


def forces(m, x):
    x = x.detach().requires_grad_()
    return -retape.autograd.grad(pair_energy(m, x), x)[0]


def filled_in_place(m, x):
    out = retape.zeros(len(x), 3, 4)
    row = out[:, 1]
    out[:, :, :2] = m.first(x).view(-1, 3, 2)
    out[-1].mul_(2)
    out.transpose(1, 2)[:, 3] += x[:, :3]
    return out, row


def floats(*shape):
    return lambda n: (retape.randn(n, *shape),)


def pair_net():
    return nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 8), nn.SiLU(), nn.Linear(8, 1))


MODELS = {
    "mlp": (
        lambda: nn.Sequential(
            nn.Flatten(),
            nn.Linear(6, 8),
            nn.BatchNorm1d(8),
            nn.ELU(),
            nn.Dropout(),
            nn.Linear(8, 2),
        ),
        floats(2, 3),
    ),
    "cnn": (
        lambda: Calling(
            residual_cnn,
            first=nn.Conv2d(3, 4, 3),
            norm=nn.BatchNorm2d(4),
            second=nn.Conv2d(4, 4, 3, groups=2),
            head=nn.Linear(16, 5),
        ),
        floats(3, 11, 12),
    ),
    "decoder": (
        lambda: Calling(
            decoder,
            first=nn.Linear(2, 36),
            up=nn.ConvTranspose2d(4, 8, 3, 2, 1, 1),
            norm=nn.GroupNorm(2, 8),
        ),
        floats(2),
    ),
    "lstm": (lambda: nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True), floats(5, 3)),
    "gru": (lambda: nn.GRU(3, 4, 2, batch_first=True, bias=False), floats(5, 3)),
    "rnn": (lambda: nn.RNN(3, 4, nonlinearity="relu", batch_first=True), floats(5, 3)),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), floats(5, 8)),
    "language model": (
        lambda: Calling(
            language_model,
            embed=nn.Embedding(11, 8),
            places=nn.Embedding(6, 8),
            norm=nn.LayerNorm(8),
            qkv=nn.Linear(8, 24),
        ),
        lambda n: (retape.randint(0, 11, (n, 5)),),
    ),
    "pair energy": (lambda: Calling(pair_energy, net=pair_net()), floats(3)),
    "forces": (lambda: Calling(forces, net=pair_net()), floats(3)),
    "writes": (lambda: Calling(filled_in_place, first=nn.Linear(5, 6)), floats(5)),
}


@pytest.mark.parametrize("example_batch", [1, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_dynamic_batch_takes_other_sizes(name, example_batch):
    make, inputs_for = MODELS[name]
    model = make()
    model(*inputs_for(6))  # moves the running statistics
    data = exported(model, inputs_for(example_batch), dynamic_batch=True)
    assert model.training
    session = session_of(data)
    assert session.get_inputs()[0].shape[0] == "batch"
    again = retape.onnx.load(io.BytesIO(data))
    model.eval()
    for batch in 1, 2, 17:
        inputs = inputs_for(batch)
        expected = flat(model(*inputs))
        assert_close(run(session, inputs), expected)
        assert_close([x.detach().numpy() for x in flat(again(*inputs))], expected)
    if name != "forces":  # which do not depend on the last bias
        assert dict(again.named_parameters()).keys() == dict(model.named_parameters()).keys()


@pytest.mark.parametrize("name", ["lstm", "gru", "rnn"])
def test_a_recurrent_layer_is_one_node_for_each_direction(name):
    make, inputs_for = MODELS[name]
    model = make()
    nodes = onnx.load_from_string(exported(model, inputs_for(2))).graph.node
    directions = model.num_layers * (2 if model.bidirectional else 1)
    assert [node.op_type for node in nodes].count(name.upper()) == directions


def test_the_batch_may_be_another_dim_of_each_input():
    model = Calling(lambda m, x, state, gain: m.lstm(x * gain, state), lstm=nn.LSTM(3, 4))

    def inputs_for(n):
        return (
            retape.randn(5, n, 3),
            (retape.randn(1, n, 4), retape.randn(1, n, 4)),
            retape.randn(3),
        )

    names = {"input_names": ["x", "h", "c", "gain"], "output_names": ["y", "h_n", "c_n"]}
    options = {"dynamic_batch": True, "batch_dims": [1, 1, -2, None]}
    session = session_of(exported(model, inputs_for(2), **options, **names))
    assert [each.name for each in session.get_inputs()] == names["input_names"]
    assert [(each.name, each.shape[1]) for each in session.get_outputs()] == [
        (name, "batch") for name in names["output_names"]
    ]
    inputs = inputs_for(9)
    assert_close(run(session, flat(inputs)), flat(model(*inputs)))


def test_small_arguments_keep_their_digits():
    x = retape.tensor([1e-12, -3e-8, 1e-4, 0.3, 0.7, 20.0])
    results = run(session_of(exported(lambda x: (x.log1p(), x.expm1()), x)), [x])
    exact = x.double().numpy()
    np.testing.assert_allclose(results, [np.log1p(exact), np.expm1(exact)], rtol=1e-6)


def test_narrow_integers_wrap_as_in_the_model():
    def function(x):
        return (x * 7 - 20) // 3, x == -156, x < 300, ~x

    x = retape.tensor([0, 3, 100, 255], dtype=retape.uint8)
    assert_close(run(session_of(exported(function, x)), [x]), function(x))


def test_erfc_keeps_its_tail():
    x = retape.linspace(-3, 9, 97)
    (results,) = run(session_of(exported(retape.erfc, x)), [x])
    np.testing.assert_allclose(results, [math.erfc(each) for each in x.tolist()], rtol=2e-5)


POOLS = {
    "max": F.max_pool2d,
    "mean": F.avg_pool2d,
    "mean of the inside": lambda *a, **k: F.avg_pool2d(*a, **k, count_include_pad=False),
    "sum": lambda *a, **k: F.avg_pool2d(*a, **k, divisor_override=1),
}


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("window", [(2, 2, 1), (3, 2, 1), (3, 3, 0), (4, 3, 2)])
def test_windows_that_hang_over_the_edge(pool, window):
    x = retape.randn(1, 2, 5, 8)

    def pooled(x):
        return POOLS[pool](x, *window, ceil_mode=True)

    assert_close(run(session_of(exported(pooled, x)), [x]), [pooled(x)])
