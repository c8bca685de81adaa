"""Sums, products, extremes, deviations, norms, distances and the ops that order."""

import itertools
import math
import operator

from mpmath import fprod, mpf, sqrt

import retape
import retape.nn.functional as F

from . import FLOAT64, INF, Case, Miss


def vectors(f):
    return [
        [0.0, -3.0, 4.0],
        [3 * f.huge, -4 * f.huge, f.huge],
        [3 * f.tiny, -4 * f.tiny, f.tiny],
        [f.huge, f.tiny, -1.0],
        [0.3 * f.max, 0.2 * f.max, -0.1 * f.max],
    ]


def at_the_top(f):
    return [[0.9 * f.max, 0.8 * f.max, -0.7 * f.max]]


def with_infinity(f):
    return [[-INF, 0.5, 2.0]]


def everything(f):
    return vectors(f) + at_the_top(f) + with_infinity(f)


def any_gradients(f):
    return 1.0, f.huge, f.tiny


def p_norm(x, p):
    if abs(p) == INF:
        return (max if p > 0 else min)(map(abs, x))
    return sum(abs(v) ** mpf(p) for v in x) ** (1 / mpf(p))


def variance(x):
    mean = sum(x) / len(x)
    return sum((v - mean) ** 2 for v in x) / (len(x) - 1)


def direction(x, p=2, eps=0.0):
    length = max(p_norm(x, p), eps)
    return [v / length for v in x]


def leaves_range(f, numbers):
    return any(x != 0 and not f.normal <= abs(x) <= f.max for x in numbers)


def partial_products(x):
    pairs = itertools.combinations(map(mpf, x), 2)
    return [*x, *(a * b for a, b in pairs)]


INFINITE_ELEMENT = Miss(
    "an infinite element gives NaN, as in PyTorch, and not the limit",
    lambda e: INF in map(abs, e.point[0]) and math.isnan(e.got),
)
BEYOND_RANGE = Miss(
    "second derivatives whose terms overflow are NaN",
    lambda e: e.order == 2 and math.isnan(e.got) and abs(e.point[-1][0]) <= 4 * e.format.tiny,
)
PARTIAL_PRODUCT = Miss(
    "the product of some of the factors is out of the range of float64",
    lambda e: leaves_range(FLOAT64, partial_products(e.point[0])),
)
ROUNDED_ROOT = Miss(
    "1 / p is rounded, which costs up to log(norm) / 2 epsilons",
    lambda e: abs(e.got - e.want) <= abs(e.want) * e.format.eps * e.format.exp_limit,
)


def overflowed_norm(p):
    return Miss(
        "the slopes of a norm that has itself overflowed",
        lambda e: e.kind != "value" and e.format.max < p_norm(e.point[0], p) < INF,
    )


def picks(ops, function, formula):
    return Case(ops, ops, function, formula, everything, ulps=0, input_ulps=0)


def norm(p, misses=(), points=everything, **more):
    def terms(e):
        """The curvature along an element that dominates is a difference of two of these."""
        return e.gradient * abs(p - 1) / p_norm(e.point[0], p) if e.order == 2 else 0

    return Case(
        f"norm {p}",
        "norm vector_norm",
        lambda x: retape.linalg.vector_norm(x, p),
        lambda x: p_norm(x, p),
        points,
        misses,
        terms=terms if abs(p) != INF else lambda _: 0,
        **more,
    )


def matrix_norm(order, formula):
    return Case(
        f"matrix_norm {order}",
        "matrix_norm",
        lambda x: retape.linalg.matrix_norm(x.diag(), order),
        formula,
        lambda f: [x[:2] for x in vectors(f)[1:3]],
    )


def pairs_of_vectors(f):
    sizes = [(1.0, 1.0), (f.huge, f.huge), (f.tiny, f.tiny), (f.huge, f.tiny), (f.max / 5, 1.0)]
    return [([3 * a, -4 * a], [b, 0.0]) for a, b in sizes]


def distance(p, mode="use_mm_for_euclid_dist_if_necessary", **more):
    return Case(
        f"cdist {p} {mode}",
        "cdist",
        lambda a, b: retape.cdist(a[None], b[None], p, mode),
        lambda a, b: p_norm(list(map(operator.sub, a, b)), p),
        pairs_of_vectors,
        **more,
    )


def factors(f):
    return [
        [0.0, -3.0, 4.0],
        [0.0, -0.0, f.huge],
        [f.huge, f.tiny, -2.0],
        [f.huge, f.huge, f.tiny],
        [f.huge, f.tiny, f.huge],
        [f.tiny, f.tiny, f.huge],
        [INF, 0.5, 2.0],
    ]


CASES = [
    Case("sum", "sum sum_to_size", lambda x: x.sum_to_size(1), sum, everything),
    Case("mean", "mean", retape.mean, lambda x: sum(x) / 3, everything),
    Case(
        "cumsum",
        "cumsum",
        lambda x: x.cumsum(0),
        lambda x: list(itertools.accumulate(x)),
        everything,
    ),
    Case("prod", "prod", retape.prod, fprod, factors, [PARTIAL_PRODUCT]),
    Case(
        "cumprod",
        "cumprod",
        lambda x: x.cumprod(0),
        lambda x: list(itertools.accumulate(x, operator.mul)),
        factors,
        [PARTIAL_PRODUCT],
    ),
    picks("max amax", lambda x: (x.max(), x.max(0).values, x.amax()), lambda x: [max(x)] * 3),
    picks("min amin", lambda x: (x.min(), x.min(0).values, x.amin()), lambda x: [min(x)] * 3),
    picks("median", lambda x: (x.median(), x.median(0).values), lambda x: [sorted(x)[1]] * 2),
    picks("sort", lambda x: x.sort().values, sorted),
    picks("topk", lambda x: x.topk(2).values, lambda x: sorted(x)[:0:-1]),
    Case(
        "var",
        "var",
        retape.var,
        variance,
        lambda f: everything(f) + [[f.max] * 3, [f.max**0.5, -0.9 * f.max**0.5, 0.0]],
        [INFINITE_ELEMENT],
    ),
    Case(
        "std",
        "std",
        retape.std,
        lambda x: sqrt(variance(x)),
        everything,
        [INFINITE_ELEMENT, BEYOND_RANGE],
        gradients=any_gradients,
    ),
    *(norm(p) for p in (1, INF, -INF)),
    norm(2, [INFINITE_ELEMENT, BEYOND_RANGE, overflowed_norm(2)], gradients=any_gradients),
    norm(3, [INFINITE_ELEMENT, overflowed_norm(3)]),
    norm(1.5, [INFINITE_ELEMENT, overflowed_norm(1.5), ROUNDED_ROOT]),
    norm(0.5, [INFINITE_ELEMENT, overflowed_norm(0.5)]),
    # The slopes raise the norm, with its few epsilons of error, to the 49th power.
    norm(50, [INFINITE_ELEMENT], ulps=4 * 49),
    # The first vector has a zero, where this norm has a kink that its formula shows as a pole.
    norm(-2, points=lambda f: everything(f)[1:]),
    Case(
        "complex norm",
        "norm",
        lambda x: retape.view_as_complex(retape.stack([x[:2], x[1:]])).norm(),
        lambda x: p_norm([*x, x[1]], 2),
        vectors,
    ),
    matrix_norm("fro", lambda x: p_norm(x, 2)),
    matrix_norm("nuc", lambda x: p_norm(x, 1)),
    matrix_norm(2, lambda x: p_norm(x, INF)),
    matrix_norm(-1, lambda x: p_norm(x, -INF)),
    Case(
        "normalize",
        "normalize",
        lambda x: F.normalize(x, dim=0, eps=0),
        direction,
        everything,
        [INFINITE_ELEMENT],
    ),
    Case(
        "normalize 3 with eps",
        "normalize",
        lambda x: F.normalize(x, 3, dim=0),
        lambda x: direction(x, 3, 1e-12),
        lambda f: [[0.0, 0.0, 0.0], *vectors(f)[:3], *at_the_top(f)],
    ),
    Case(
        "cosine_similarity",
        "cosine_similarity",
        lambda a, b: F.cosine_similarity(a, b, 0, eps=0),
        lambda a, b: sum(map(operator.mul, direction(a), direction(b))),
        lambda f: [*pairs_of_vectors(f), ([0.3, 2.5], [0.3, 2.5]), ([f.max, f.max], [1.0, 2.0])],
        [BEYOND_RANGE],
        # Between equal vectors the slopes are differences of terms of size 1.
        terms=lambda e: float(e.point[0] == e.point[1]),
    ),
    distance(2),
    distance(3),
    distance(2, "use_mm_for_euclid_dist"),
]
