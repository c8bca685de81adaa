"""Models from both of PyTorch's exporters, with their outputs and gradients beside PyTorch's."""

import copy
import io

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import retape

# The exporters warn of their own deprecations.
pytestmark = pytest.mark.filterwarnings("ignore")


def mlp():
    activations = [
        nn.GELU(),
        nn.SiLU(),
        nn.ELU(),
        nn.Softplus(),
        nn.LeakyReLU(),
        nn.PReLU(),
        nn.Mish(),
    ]
    layers = [layer for each in activations for layer in (nn.Linear(6, 6), each)]
    return nn.Sequential(*layers, nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 1))


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, 2, 1),
            nn.BatchNorm2d(8),
            nn.ReLU6(),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        )
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=8, padding_mode="reflect"),
            nn.Hardswish(),
            nn.Conv2d(8, 8, 2, padding="same"),
            nn.AvgPool2d(3, 1, 1),
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
        self.head = nn.Linear(8, 4)

    def forward(self, x):
        x = self.stem(x)
        x = x + self.block(x) * self.gate(x)
        return self.head(x.view(x.size(0), 8, -1).mean(2)).log_softmax(1)


def decoder():
    return nn.Sequential(
        nn.Linear(4, 72),
        nn.Unflatten(1, (8, 3, 3)),
        nn.ConvTranspose2d(8, 8, 3, 2, 1, 1),
        nn.GroupNorm(2, 8),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(8, 8, 3),
        nn.InstanceNorm2d(8, affine=True),
        nn.Upsample(size=(13, 7), mode="bilinear"),
        nn.PixelShuffle(2),
        nn.Upsample(scale_factor=1.5, mode="bicubic", align_corners=True),
        nn.Tanh(),
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 5, batch_first=True)
        self.rnn = nn.RNN(5, 3, batch_first=True)

    def forward(self, x):
        x, (_, cell) = self.lstm(x)
        return self.rnn(self.gru(x)[0])[0][:, -1], cell


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(11, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.qkv = nn.Linear(8, 24)
        self.norm = nn.LayerNorm(8)

    def forward(self, x, tokens):
        x = self.encoder(x + self.embed(tokens), src_key_padding_mask=tokens == 10)
        batch, length, _ = x.shape
        q, k, v = (t.view(batch, length, 2, 4).transpose(1, 2) for t in self.qkv(x).chunk(3, -1))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return F.linear(self.norm(x + mixed.transpose(1, 2).flatten(2)), self.embed.weight)


class PairPotential(nn.Module):
    """Its batch is the atoms."""

    def __init__(self):
        super().__init__()
        self.register_buffer("centres", torch.linspace(0.5, 3, 6))
        self.width = nn.Parameter(torch.tensor(1.5))
        self.net = nn.Sequential(nn.Linear(6, 8), nn.SiLU(), nn.Linear(8, 1))

    def forward(self, x):
        others = 1 - torch.eye(x.shape[0])
        r = ((x[:, None] - x[None]).pow(2).sum(-1) + 1 - others).sqrt()
        basis = torch.exp(-self.width * (r[..., None] - self.centres) ** 2)
        cutoff = 0.5 * (torch.cos(r * (torch.pi / 5)) + 1) * (r < 5)
        return (self.net(basis).squeeze(-1) * cutoff * others).sum()


class NeighbourPotential(nn.Module):
    def __init__(self):
        super().__init__()
        self.message = nn.Sequential(nn.Linear(1, 4), nn.Tanh())
        self.energy = nn.Linear(4, 1)

    def forward(self, x, edges):
        r = torch.linalg.norm(x[edges[:, 0]] - x[edges[:, 1]], dim=-1, keepdim=True)
        receivers = edges[:, :1].expand(-1, 4)
        pooled = x.new_zeros(x.shape[0], 4).scatter_add(0, receivers, self.message(r))
        return self.energy(pooled.tanh()).sum()


def floats(*shape):
    return lambda n: (torch.randn(n, *shape),)


def tokens_for(n):
    tokens = torch.randint(0, 10, (n, 5))
    tokens[0, -2:] = 10
    return torch.randn(n, 5, 8), tokens


def atoms_for(n):
    first = torch.randint(0, n, (n,))
    return torch.randn(n, 3), torch.stack([first, (first + 1) % n], 1)


MODELS = {
    "mlp": (mlp, floats(6)),
    "cnn": (Cnn, floats(3, 17, 15)),
    "decoder": (decoder, floats(4)),
    "recurrent": (Recurrent, floats(5, 3)),
    "transformer": (Transformer, tokens_for),
    "pair potential": (PairPotential, floats(3)),
    "neighbour potential": (NeighbourPotential, atoms_for),
}

# The exporter and the opset. The lowest opset is the first in which the older one takes a model.
EXPORTS = [("newer", name, None) for name in MODELS]
EXPORTS += [("newer", "transformer", 23), ("newer", "decoder", 21)]
EXPORTS += [("older", name, 20) for name in MODELS]
EXPORTS += [("older", name, 11) for name in ["mlp", "cnn", "recurrent", "pair potential"]]
EXPORTS += [
    ("older", "decoder", 13),
    ("older", "transformer", 14),
    ("older", "neighbour potential", 16),
]


def export(model, inputs, path, exporter, opset=None):
    names = [f"in_{i}" for i in range(len(inputs))]
    if exporter == "newer":
        dynamic = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC} for _ in inputs]}
    else:
        dynamic = {"dynamic_axes": {name: {0: "batch"} for name in names}}
    options = {"input_names": names, "opset_version": opset, "verbose": False, **dynamic}
    torch.onnx.export(model, inputs, path, dynamo=exporter == "newer", **options)
    return path


def trained(make, inputs):
    """With weights that differ, so that the exporter merges none, and with moved statistics."""
    torch.manual_seed(0)
    model = make()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) / 10)
        model(*inputs)
    return model.eval()


def derivatives(library, model, inputs):
    """The outputs, a gradient by the first input, and a second derivative."""
    x = inputs[0].detach().requires_grad_()
    outputs = model(x, *inputs[1:])
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    (first,) = library.autograd.grad(sum(y.sin().sum() for y in outputs), x, create_graph=True)
    (second,) = library.autograd.grad(first.square().sum(), x)
    return [*outputs, first, second]


def assert_close(got, expected, tolerance):
    expected = expected.detach().double().numpy()
    scale = np.abs(expected).max()
    np.testing.assert_allclose(
        got.detach().double().numpy(), expected, 0, tolerance * scale, strict=True
    )


def doubled(inputs):
    return [x.double() if x.is_floating_point() else x for x in inputs]


@pytest.fixture(autouse=True)
def twice_differentiable(monkeypatch):
    """PyTorch's fused attention has no second derivative."""
    monkeypatch.setattr(torch.backends.mha, "_is_fastpath_enabled", False)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        yield


@pytest.mark.parametrize(("exporter", "name", "opset"), EXPORTS)
def test_outputs_and_derivatives_agree_with_float64(exporter, name, opset, tmp_path):
    make, inputs_for = MODELS[name]
    model = trained(make, inputs_for(4))
    net = retape.onnx.load(export(model, inputs_for(3), tmp_path / "m.onnx", exporter, opset))
    exact = copy.deepcopy(model).double()
    if name == "cnn":
        exact.gate[2].forward = lambda x: (x / 6 + 0.5).clamp(0, 1)
    given = inputs_for(7)
    inputs = [retape.tensor(x.numpy()) for x in given]
    expected = derivatives(torch, exact, doubled(given))
    for got, wanted in zip(derivatives(retape, net, inputs), expected, strict=True):
        assert_close(got, wanted, 1e-4)
    # The file's constants and folded weights were rounded to float32.
    wide = copy.deepcopy(net).double()
    for got, wanted in zip(derivatives(retape, wide, doubled(inputs)), expected, strict=True):
        assert got.dtype == retape.float64
        assert_close(got, wanted, 1e-5)

    compiled = retape.compile(net, fullgraph=True)
    with retape.no_grad():
        for _ in range(6):
            inputs = [retape.tensor(x.numpy()) for x in inputs_for(5)]
            got, wanted = compiled(*inputs), net(*inputs)
            assert (
                all(map(retape.equal, got, wanted)) if isinstance(got, tuple) else got.equal(wanted)
            )
    assert compiled.report().replayed_calls > 0

    # It can be handed on, with a batch that is still dynamic.
    file = io.BytesIO()
    retape.onnx.export(net, tuple(inputs), file, dynamic_batch=True)
    session = onnxruntime.InferenceSession(file.getvalue())
    feed = {each.name: x.numpy() for each, x in zip(session.get_inputs(), given, strict=True)}
    assert_close(retape.tensor(session.run(None, feed)[0]), expected[0], 1e-4)


def assert_trains_alike(model, net, x):
    for library, module in (torch, model), (retape, net):
        optimizer = library.optim.SGD(module.parameters(), lr=0.1, weight_decay=0.1)
        for _ in range(5):
            optimizer.zero_grad()
            module(library.tensor(x.numpy())).square().mean().backward()
            optimizer.step()
    for name, value in net.state_dict().items():
        assert_close(value, model.state_dict()[name], 1e-5)


@pytest.mark.parametrize("exporter", ["newer", "older"])
def test_fine_tuning_follows_pytorch(exporter, tmp_path):
    """So every parameter is one, and no constant of the GELU or statistic of the norm is."""
    model = nn.Sequential(
        nn.Linear(6, 6), nn.GELU(), nn.BatchNorm1d(6), nn.Softplus(), nn.Linear(6, 1)
    )
    model = trained(lambda: model, floats(6)(8))
    x = torch.randn(8, 6)
    net = retape.onnx.load(export(model, (x,), tmp_path / "m.onnx", exporter, 18))
    assert dict(net.named_parameters()).keys() == dict(model.named_parameters()).keys()
    assert dict(net.named_buffers()).keys() == {"2.running_mean", "2.running_var"}
    assert_trains_alike(model, net, x)


def test_the_newer_exporter_tells_parameters_from_buffers(tmp_path):
    model = PairPotential().eval()
    path = export(model, floats(3)(4), tmp_path / "m.onnx", "newer")
    assert (tmp_path / "m.onnx.data").exists()
    net = retape.onnx.load(path)
    assert list(dict(net.named_buffers())) == ["centres"]
    assert sum(p.numel() for p in net.parameters()) == sum(p.numel() for p in model.parameters())


@pytest.mark.parametrize("exporter", ["newer", "older"])
def test_equal_weights_stay_apart_and_tied_ones_together(exporter, tmp_path):
    norms = nn.LayerNorm(4), nn.BatchNorm1d(4), nn.Tanh(), nn.LayerNorm(4)
    model = nn.Sequential(nn.Embedding(7, 4), *norms, nn.Linear(4, 7)).eval()
    model[-1].weight = model[0].weight
    tokens = torch.randint(0, 7, (3, 4))
    net = retape.onnx.load(export(model, (tokens,), tmp_path / "m.onnx", exporter))
    assert len(list(net.parameters())) == len(list(model.parameters()))
    assert_trains_alike(model, net, tokens)


@pytest.mark.parametrize(("exporter", "atoms"), [("newer", 30), ("older", 30), ("older", 5)])
def test_the_distance_of_an_atom_to_itself_gives_no_force(exporter, atoms, tmp_path):
    class Distances(nn.Module):
        def forward(self, x):
            return torch.cdist(x, x)

    x = torch.randint(-8, 8, (atoms, 3)).float()  # whole numbers, whose squares are exact
    torch.onnx.export(Distances().eval(), (x,), tmp_path / "m.onnx", dynamo=exporter == "newer")
    net = retape.onnx.load(tmp_path / "m.onnx")
    got = retape.func.grad(lambda x: net(x).sum())(retape.tensor(x.numpy()))
    exact = torch.func.grad(lambda x: (x[:, None] - x[None]).norm(dim=-1).sum())(x.double())
    assert_close(got, exact, 1e-5)


def test_scripted_loops_and_branches(tmp_path):
    source = """
def forward(x: Tensor):
    steps = []
    h = x[0]
    for i in range(x.size(0)):
        h = torch.tanh(h + x[i]) if bool(x[i].sum() > 0) else h * x[i]
        steps.append(h)
    return torch.stack(steps)
"""
    function = torch.jit.CompilationUnit(source).forward
    net = retape.onnx.load(export(function, floats(3)(2), tmp_path / "m.onnx", "older"))
    x = torch.randn(9, 3)
    results = derivatives(retape, net, [retape.tensor(x.numpy())])
    for got, wanted in zip(results, derivatives(torch, function, [x.double()]), strict=True):
        assert_close(got, wanted, 1e-5)
