"""Activations."""

from mpmath import mp, mpf

import retape
import retape.nn.functional as F

from . import INF, Case, Miss, signed
from .formulas import decay, erfc, sigmoid, softplus
from .points import pairs

SELU_ALPHA, SELU_SCALE = 1.67326324235437728482, 1.05070098735548049342


def points(f):
    return signed(
        0.0, 3 * f.subnormal, f.tiny, 0.3, 2.5, 3.0, 12.0, f.exp_limit, f.huge, f.max, INF
    )


def activation(name, formula, *, label=None, misses=(), **options):
    function = getattr(F, name)
    return Case(label or name, name, lambda x: function(x, **options), formula, points, misses)


def elu(x, alpha):
    return x if x > 0 else alpha * (decay(x) - 1)


def gelu_tanh(x):
    return x * sigmoid(mp.sqrt(8 / mp.pi) * (x + 0.044715 * x**3))


def hardsigmoid(x):
    return min(max(x + 3, 0), 6) / mpf(6)


CASES = [
    activation("relu", lambda x: max(x, 0)),
    activation("relu6", lambda x: min(max(x, 0), 6)),
    activation("hardtanh", lambda x: min(max(x, -1), 1)),
    activation("leaky_relu", lambda x: max(x, 0.01 * x)),
    activation("elu", lambda x: elu(x, 0.5), alpha=0.5),
    activation("selu", lambda x: SELU_SCALE * elu(x, SELU_ALPHA)),
    activation("gelu", lambda x: x * erfc(-x / mp.sqrt(2)) / 2),
    activation("gelu", gelu_tanh, label="gelu by tanh", approximate="tanh"),
    activation("silu", lambda x: x * sigmoid(x)),
    activation("mish", lambda x: x * mp.tanh(softplus(x))),
    activation(
        "softplus", lambda x: x if 2 * x > 30 else softplus(2 * x) / 2, beta=2, threshold=30
    ),
    activation("logsigmoid", lambda x: -softplus(-x)),
    activation("hardsigmoid", hardsigmoid),
    activation("hardswish", lambda x: x * hardsigmoid(x)),
    Case(
        "prelu",
        "prelu",
        F.prelu,
        lambda x, slope: x if x > 0 else slope * x,
        lambda f: pairs(signed(0.0, f.tiny, f.huge, INF), [0.25, -f.huge]),
    ),
    Case(
        "glu",
        "glu",
        lambda x, gate: F.glu(retape.stack([x, gate])),
        lambda x, gate: x * sigmoid(gate),
        lambda f: pairs([0.0, -2.5, f.huge], signed(0.0, 12.0, 1.1 * f.exp_limit, INF)),
        [
            Miss(
                "the gate's sigmoid or its slope underflows before a huge input multiplies it",
                lambda e: e.point[0] > 1e20 and e.format.exp_limit < abs(e.point[1]) < INF,
            )
        ],
    ),
]
