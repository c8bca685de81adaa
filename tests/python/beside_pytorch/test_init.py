"""First values come from the same distributions as PyTorch's."""

import math

import pytest
import torch

import retape as rt


def assert_same_distribution(ours, theirs, label):
    """Kolmogorov and Smirnov's test, which equal distributions fail once in a million."""
    ours, theirs = torch.from_dlpack(ours.detach()), theirs.detach()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), label
    a, b = ours.flatten().sort().values, theirs.flatten().sort().values
    points = torch.cat([a, b])
    below = [torch.searchsorted(values, points, right=True) / len(a) for values in (a, b)]
    assert (below[0] - below[1]).abs().max() < math.sqrt(math.log(2e6) / len(a)), label


def on_both(expression):
    for library in rt, torch:
        library.manual_seed(0)
        tensors = {"matrix": library.empty(150, 400), "kernel": library.empty(120, 40, 3, 4)}
        yield eval(expression, {**vars(library.nn), **vars(library.nn.init), **tensors})


@pytest.mark.parametrize(
    "layer",
    [
        "Linear(10, 5000)",
        "Conv1d(4, 5000, 3, groups=2)",
        "Conv3d(2, 5000, (1, 2, 3))",
        "ConvTranspose2d(4, 5000, (1, 2), groups=2)",
        "Embedding(3, 5000, padding_idx=1)",
        "PReLU(5000)",
        "BatchNorm2d(5000)",
        "InstanceNorm1d(5000, affine=True, track_running_stats=True)",
        "LayerNorm(5000)",
        "GroupNorm(2, 5000)",
        "RMSNorm(5000)",
        "MultiheadAttention(600, 2, add_bias_kv=True)",
        "MultiheadAttention(200, 2, kdim=50, vdim=500)",
        "TransformerEncoderLayer(100, 2, 900)",
        "RNN(30, 300, 2)",
        "GRU(30, 200, bidirectional=True)",
        "LSTM(30, 300, 2, proj_size=50)",
        "RNNCell(30, 300)",
        "GRUCell(30, 300)",
        "LSTMCell(30, 300)",
    ],
)
def test_layers(layer):
    ours, theirs = (module.state_dict() for module in on_both(layer))
    for name, expected in theirs.items():
        assert_same_distribution(ours[name], expected, name)


@pytest.mark.parametrize(
    "call",
    [
        "uniform_(matrix, -2, b=3)",
        "normal_(matrix, 1, std=0.3)",
        "trunc_normal_(matrix)",
        "trunc_normal_(matrix, std=0.02)",
        "trunc_normal_(matrix, 1, 2, 1.5, 4)",
        "trunc_normal_(matrix, 0, 1, 4.1, 4.4)",
        "trunc_normal_(matrix, 1, 0.5, -10, -9.7)",
        "xavier_uniform_(kernel)",
        "xavier_normal_(matrix, gain=calculate_gain('tanh'))",
        "kaiming_uniform_(kernel, a=2)",
        "kaiming_uniform_(matrix, nonlinearity='conv2d')",
        "kaiming_normal_(kernel, mode='fan_out', nonlinearity='relu')",
        "kaiming_normal_(matrix, nonlinearity='selu')",
        "orthogonal_(kernel, 2)",
        "orthogonal_(matrix.T)",
        "sparse_(matrix, 0.3, std=2)",
    ],
)
@pytest.mark.filterwarnings("ignore:mean is more than 2 std")
def test_random_fills(call):
    assert_same_distribution(*on_both(call), call)


@pytest.mark.parametrize(
    "call",
    [
        "constant_(matrix, 0.3)",
        "zeros_(matrix)",
        "ones_(matrix)",
        "eye_(matrix)",
        "dirac_(kernel)",
        "dirac_(kernel, groups=4)",
        "dirac_(kernel[:, :, 0], 2)",
    ],
)
def test_fixed_fills(call):
    ours, theirs = on_both(call)
    assert torch.from_dlpack(ours).equal(theirs)


@pytest.mark.parametrize("name", "linear conv1d sigmoid tanh relu leaky_relu selu".split())
def test_gains(name):
    for slope in None, 0.3:
        ours, theirs = on_both(f"calculate_gain('{name}', {slope})")
        assert ours == pytest.approx(theirs, rel=1e-15)
