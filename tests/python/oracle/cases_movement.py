"""Ops that only move or pick elements. They must be exact, and let no infinity leak sideways."""

import numpy as np

import retape
import retape.nn.functional as F

from . import INF, Case


def points(f):
    return [[[-0.0, f.huge], [-INF, 3 * f.subnormal]]]


def moves(ops, function, on_array=None):
    """Without `on_array`, the function is spelled the same for NumPy's arrays."""

    def formula(x):
        return (on_array or function)(np.array(x, dtype=object))

    return Case(ops, ops, function, formula, points, ulps=0, input_ulps=0)


def index(x, *numbers):
    return retape.tensor(numbers, device=x.device)


def mask(x):
    return index(x, [False, False], [True, False])


def same(x):
    return x


def with_corner(x, value):
    return [x[0], [value, x[1, 1]]]


CASES = [
    moves(
        "clone contiguous to", lambda x: x.T.contiguous().clone().double().to(x.dtype), np.transpose
    ),
    moves("copy", lambda x: retape.zeros_like(x).copy_(x[1]), lambda x: [x[1], x[1]]),
    moves(
        "fill zero",
        lambda x: (x.clone().fill_(x[0, 1]), x.clone().zero_()),
        lambda x: [x[0, 1]] * 4 + [0] * 4,
    ),
    moves(
        "reshape reshape_as view view_as flatten unflatten squeeze unsqueeze",
        lambda x: (
            x.view(4)
            .unflatten(0, (2, 2))
            .unsqueeze(0)
            .flatten()
            .view_as(x)
            .reshape(1, 4)
            .squeeze()
            .reshape_as(x)
        ),
        same,
    ),
    moves(
        "T t mT transpose permute movedim",
        lambda x: (x.T, x.t(), x.mT, x.transpose(0, 1), x.permute(1, 0), x.movedim(0, 1)),
        lambda x: [x.T] * 6,
    ),
    moves(
        "expand expand_as broadcast_to broadcast_tensors",
        lambda x: (
            x[1].expand(2, 2),
            x[1].expand_as(x),
            x[1].broadcast_to((2, 2)),
            retape.broadcast_tensors(x[1], x)[0],
        ),
        lambda x: [x[1]] * 8,
    ),
    moves("select slice", lambda x: x[1, :1]),
    moves("narrow", lambda x: x.narrow(1, 1, 1), lambda x: x[:, 1]),
    moves(
        "as_strided", lambda x: x.as_strided((2, 2), (1, 1)), lambda x: x.flatten()[[0, 1, 1, 2]]
    ),
    moves(
        "unfold", lambda x: x.flatten().unfold(0, 3, 1), lambda x: x.flatten()[[0, 1, 2, 1, 2, 3]]
    ),
    moves(
        "split chunk unbind",
        lambda x: (x.split(1)[0], x.chunk(2)[0], x.unbind()[0]),
        lambda x: [x[0]] * 3,
    ),
    moves(
        "cat vstack", lambda x: retape.cat([x, retape.vstack([x[1], x[0]])]), lambda x: [x, x[::-1]]
    ),
    moves(
        "stack hstack",
        lambda x: retape.hstack([retape.stack([x[0], x[1]], 1), x]),
        lambda x: np.hstack([x.T, x]),
    ),
    moves("diagonal", lambda x: x.diagonal()),
    moves(
        "diag diag_embed", lambda x: (x[1].diag(), x[1].diag_embed()), lambda x: [np.diag(x[1])] * 2
    ),
    moves("tril triu", lambda x: (x.tril(), x.triu()), lambda x: (np.tril(x), np.triu(x))),
    moves("flip roll", lambda x: x.flip(0).roll(1), lambda x: np.roll(x[::-1], 1)),
    moves("repeat tile", lambda x: (x.repeat(2, 1), x.tile((2, 1))), lambda x: [x] * 4),
    moves("repeat_interleave", lambda x: x.repeat_interleave(2), lambda x: x.repeat(2)),
    moves(
        "meshgrid",
        lambda x: retape.meshgrid(x[0], x[1], indexing="ij"),
        lambda x: np.meshgrid(x[0], x[1], indexing="ij"),
    ),
    moves("index", lambda x: x[[0, 0, 1], [1, 1, 0]]),
    moves(
        "index_select embedding",
        lambda x: (x.index_select(0, index(x, 1, 1)), F.embedding(index(x, 1), x)),
        lambda x: [x[1]] * 3,
    ),
    moves(
        "gather take_along_dim",
        lambda x: (x.gather(1, index(x, [1], [1])), x.take_along_dim(index(x, [1], [1]), 1)),
        lambda x: [x[:, 1]] * 2,
    ),
    moves("masked_select", lambda x: x.masked_select(~mask(x)), lambda x: [x[0], x[1, 1]]),
    moves("masked_fill", lambda x: x.masked_fill(mask(x), 2.0), lambda x: with_corner(x, 2)),
    moves(
        "index_put", lambda x: x.index_put((mask(x),), x[0, 1]), lambda x: with_corner(x, x[0, 1])
    ),
    moves(
        "scatter",
        lambda x: x.scatter(0, index(x, [1]), x[:1, 1:]),
        lambda x: with_corner(x, x[0, 1]),
    ),
    moves(
        "scatter_add index_add",
        lambda x: (x.scatter_add(0, index(x, [0, 0]), x[:1]), x.index_add(0, index(x, 0), x[:1])),
        lambda x: [2 * x[0], x[1]] * 2,
    ),
    moves(
        "sort topk", lambda x: (x.sort().values, x.topk(1).values), lambda x: (np.sort(x), x.max(1))
    ),
    moves("pad", lambda x: F.pad(x, (1, 0), mode="reflect"), lambda x: x[:, [1, 0, 1]]),
    moves(
        "interpolate", lambda x: F.interpolate(x[None], scale_factor=2), lambda x: x.repeat(2, 1)
    ),
    moves(
        "max_pool1d max_pool1d_with_indices",
        lambda x: (F.max_pool1d(x, 2), F.max_pool1d(x, 2, return_indices=True)[0]),
        lambda x: [x.max(1)] * 2,
    ),
    moves(
        "max_pool2d max_pool2d_with_indices",
        lambda x: (F.max_pool2d(x[None], 2), F.max_pool2d(x[None], 2, return_indices=True)[0]),
        lambda x: [x.max()] * 2,
    ),
    moves(
        "bernoulli uniform",
        lambda x: (x.clone().bernoulli_(1.0), x.clone().uniform_(2, 2)),
        lambda _: [1] * 4 + [2] * 4,
    ),
    moves("normal", lambda x: x.clone().normal_(2, 0), lambda _: [2] * 4),
]
