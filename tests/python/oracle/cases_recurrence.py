"""Two steps of a recurrent layer with one hidden unit, from its input, state and weight_hh."""

from mpmath import mp

import retape
from retape import nn

from . import Case


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def layer_with(kind, weight):
    """A layer whose weight_ih is all ones, and whose weight_hh is all `weight`."""
    layer = kind(1, 1, bias=False, dtype=weight.dtype)
    gates = layer.weight_hh_l0.shape
    del layer.weight_ih_l0, layer.weight_hh_l0
    layer.weight_ih_l0 = retape.ones(gates, dtype=weight.dtype)
    layer.weight_hh_l0 = weight.expand(gates)
    return layer


def lstm(x, state, weight):
    output, (_, c) = layer_with(nn.LSTM, weight)(x[:, None], (state[:1, None], state[1:, None]))
    return output, c


def lstm_formula(xs, state, weight):
    (h, c), outputs = state, []
    for x in xs:
        total = x + weight * h
        c = sigmoid(total) * (c + mp.tanh(total))
        h = sigmoid(total) * mp.tanh(c)
        outputs.append(h)
    return outputs, c


def gru(x, state, weight):
    return layer_with(nn.GRU, weight)(x[:, None], state[:1, None])[0]


def gru_formula(xs, state, weight):
    h, outputs = state[0], []
    for x in xs:
        gate = sigmoid(x + weight * h)
        h = (1 - gate) * mp.tanh(x + gate * weight * h) + gate * h
        outputs.append(h)
    return outputs


def points(_):
    return [
        ([0.5, -1.0], [0.25, 0.75], 0.5),
        ([0.0, 0.0], [0.0, 0.0], 1.0),
        ([1000.0, -1000.0], [0.5, -0.5], 0.5),
    ]


# The op is on the tape only, so the registry's tables have no name for it.
CASES = [
    Case("lstm", "", lstm, lstm_formula, points),
    Case("gru", "", gru, gru_formula, points),
]
