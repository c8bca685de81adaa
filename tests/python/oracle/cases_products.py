"""Sums of products, and averages."""

import numpy as np

import retape
import retape.nn.functional as F

from . import INF, Case, Miss

SUM_OVERFLOWS = Miss(
    "a window's sum overflows before it is divided", lambda e: e.order == 0 and e.got == INF
)
DROPPED_INFINITY = Miss(
    "dropping is a product with zero", lambda e: e.order == 0 and e.point == (INF,)
)


def points(f):
    return [
        ([0.0, 2.0], [-3.0, -0.0]),
        ([f.huge, f.tiny], [f.tiny, 2 * f.huge]),
        ([f.huge, 1.0], [-f.huge, 1.0]),
    ]


def product(ops, function, on_arrays=np.dot):
    return Case(ops, ops, function, lambda a, b: on_arrays(np.array(a), np.array(b)), points)


def convolution(op, dims, on_arrays=np.dot):
    shape = (1,) * (dims + 1) + (2,)
    return product(op, lambda a, b: getattr(F, op)(a.view(shape), b.view(shape)), on_arrays)


def average(op, function, *misses):
    return Case(
        f"average by {op}",
        op,
        function,
        lambda x: sum(x) / 2,
        lambda f: [[0.0, f.tiny], [f.max, 0.9 * f.max], [-INF, 1.0]],
        misses,
    )


def dropout(op):
    """The mask is the same in every call, so a call on ones tells how much is kept."""

    def function(x):
        retape.manual_seed(1)
        return getattr(F, op)(x.expand(1, 8, 1, 1), 0.5)

    return Case(
        op,
        op,
        lambda x: function(x).sum() / function(retape.ones_like(x)).sum(),
        lambda x: x,
        lambda f: [0.0, f.tiny, -f.huge, INF],
        [DROPPED_INFINITY],
    )


def with_first(a, b):
    return a[0] / 2 + 2 * np.dot(a, b)


def in_space(x):
    return retape.cat([x, x[:1]])


CASES = [
    product("dot", retape.dot),
    product("mv", lambda a, b: a[None].mv(b)),
    product("mm matmul", lambda a, b: a[None] @ b[:, None]),
    product("bmm", lambda a, b: a.view(1, 1, 2).bmm(b.view(1, 2, 1))),
    product("einsum", lambda a, b: retape.einsum("i,i", a, b)),
    product("addmm", lambda a, b: a[0].addmm(a[None], b[:, None], beta=0.5, alpha=2), with_first),
    product(
        "baddbmm",
        lambda a, b: a[0].baddbmm(a.view(1, 1, 2), b.view(1, 2, 1), beta=0.5, alpha=2),
        with_first,
    ),
    product("linear", lambda a, b: F.linear(a, b[None], b[1:]), lambda a, b: np.dot(a, b) + b[1]),
    product("outer", retape.outer, np.outer),
    product("kron", retape.kron, np.outer),
    product("trace", lambda a, b: retape.stack([a, b]).trace(), lambda a, b: a[0] + b[1]),
    product(
        "cross",
        lambda a, b: in_space(a).cross(in_space(b), dim=0)[2],
        lambda a, b: a[0] * b[1] - a[1] * b[0],
    ),
    convolution("conv1d", 1),
    convolution("conv2d", 2),
    convolution("conv3d", 3),
    convolution("conv_transpose1d", 1, np.convolve),
    convolution("conv_transpose2d", 2, np.convolve),
    average("avg_pool1d", lambda x: F.avg_pool1d(x[None], 2), SUM_OVERFLOWS),
    average("avg_pool2d", lambda x: F.avg_pool2d(x.view(1, 1, 2), (1, 2)), SUM_OVERFLOWS),
    average(
        "adaptive_avg_pool2d",
        lambda x: F.adaptive_avg_pool2d(x.view(1, 1, 2), (1, 3))[..., 1],
        SUM_OVERFLOWS,
    ),
    average("interpolate", lambda x: F.interpolate(x.view(1, 1, 2), 1, mode="linear")),
    dropout("dropout"),
    dropout("dropout2d"),
]
