"""Scattered reductions, running extremes, statistics and integrals."""

import itertools
import operator

import numpy as np
from mpmath import exp, fprod, log, sqrt

import retape

from . import INF, Case
from .cases_movement import index, mask, moves, with_corner
from .cases_reductions import PARTIAL_PRODUCT, p_norm, picks, variance, vectors


def ordinary(_):
    return [[0.5, -3.0, 4.0], [1e3, 1001.0, 1003.0]]


def into_one(reduce, formula, points, misses=()):
    """The first element is the base, and the others are scattered into it."""

    def function(x):
        at = index(x, 0, 0)
        return x[:1].scatter_reduce(0, at, x[1:], reduce), x[:1].index_reduce(
            0, at, x[1:], reduce, include_self=False
        )

    return Case(
        f"scatter_reduce {reduce}",
        "scatter_reduce index_reduce",
        function,
        lambda x: [formula(x), formula(x[1:])],
        points,
        misses,
    )


def mean(x):
    return sum(x) / len(x)


def running_logsumexp(x):
    tops = itertools.accumulate(x, max)
    return [top + log(sum(exp(v - top) for v in x[: i + 1])) for i, top in enumerate(tops)]


def areas(y, x):
    return [(y[i] + y[i + 1]) * (x[i + 1] - x[i]) / 2 for i in range(len(y) - 1)]


def covariance(a, b, weights=(1, 1, 1)):
    total = sum(weights)
    a_mean, b_mean = (sum(map(operator.mul, v, weights)) / total for v in (a, b))
    products = (w * (u - a_mean) * (v - b_mean) for u, v, w in zip(a, b, weights, strict=True))
    return sum(products) / (total - sum(w * w for w in weights) / total)


def two_vectors(_):
    return [([0.5, -3.0, 4.0], [0.25, 1.0, 3.0])]


def with_nan(x):
    return retape.cat([x, x.new_tensor([float("nan")])])


CASES = [
    into_one("sum", sum, vectors),
    into_one("mean", mean, vectors),
    into_one("prod", fprod, lambda f: [[2.0, 0.0, 0.0], *vectors(f)[:4]], [PARTIAL_PRODUCT]),
    into_one("amax", max, vectors),
    into_one("amin", min, vectors),
    moves("take", lambda x: x.take(index(x, 1, 1, -2)), lambda x: x.flatten()[[1, 1, 2]]),
    moves("index_copy", lambda x: x.index_copy(0, index(x, 0), x[1:]), lambda x: [x[1], x[1]]),
    moves(
        "index_fill",
        lambda x: x.index_fill(0, index(x, 1, 1), x[0, 1]),
        lambda x: [x[0], [x[0, 1]] * 2],
    ),
    moves(
        "masked_scatter",
        lambda x: x.masked_scatter(mask(x), x[:, 1]),
        lambda x: with_corner(x, x[0, 1]),
    ),
    moves(
        "select_scatter slice_scatter diagonal_scatter",
        lambda x: (
            x.select_scatter(x[1], 0, 0),
            x.slice_scatter(x[1:], 0, 0, 1),
            x.diagonal_scatter(x[0, 1:], -1),
        ),
        lambda x: [x[1]] * 4 + with_corner(x, x[0, 1]),
    ),
    moves(
        "fill_diagonal",
        lambda x: x.clone().fill_diagonal_(2),
        lambda x: np.where(np.eye(2, dtype=bool), 2, x),
    ),
    picks("aminmax", lambda x: tuple(x.aminmax()), lambda x: [min(x), max(x)]),
    picks("kthvalue", lambda x: x.kthvalue(2).values, lambda x: sorted(x)[1]),
    picks("cummax", lambda x: x.cummax(0).values, lambda x: list(itertools.accumulate(x, max))),
    picks("cummin", lambda x: x.cummin(0).values, lambda x: list(itertools.accumulate(x, min))),
    Case(
        "logcumsumexp",
        "logcumsumexp",
        lambda x: x.logcumsumexp(0),
        running_logsumexp,
        lambda f: [*ordinary(f), [0.0, -30.0, -31.0], [-1e3, 1e3, 999.0], [0.5, -INF, 2.0]],
        input_ulps=0,
        # The curvature along an element that dominates is a difference of two terms of size 1.
        terms=lambda e: float(e.order == 2),
    ),
    Case("nansum", "nansum", lambda x: with_nan(x).nansum(), sum, vectors),
    Case("nanmean", "nanmean", lambda x: with_nan(x).nanmean(), mean, vectors),
    Case("var_mean", "var_mean", retape.var_mean, lambda x: [variance(x), mean(x)], ordinary),
    Case("std_mean", "std_mean", retape.std_mean, lambda x: [sqrt(variance(x)), mean(x)], ordinary),
    Case(
        "quantile",
        "quantile",
        lambda x, q: x.quantile(q),
        lambda x, q: sorted(x)[0] * (1 - 2 * q) + sorted(x)[1] * 2 * q,
        lambda f: [(x, 0.125) for x in vectors(f)],
    ),
    Case("diff", "diff", retape.diff, lambda x: [x[1] - x[0], x[2] - x[1]], vectors),
    Case("trapezoid", "trapezoid", retape.trapezoid, lambda y: sum(areas(y, range(3))), vectors),
    Case(
        "trapezoids at points",
        "trapezoid cumulative_trapezoid",
        lambda y, x: (retape.trapezoid(y, x), retape.cumulative_trapezoid(y, x)),
        lambda y, x: [sum(areas(y, x)), *itertools.accumulate(areas(y, x))],
        two_vectors,
    ),
    Case("cov", "cov", retape.cov, variance, ordinary),
    Case(
        "cov with weights",
        "cov",
        lambda x, weights: x.cov(aweights=weights),
        lambda x, weights: covariance(x, x, weights),
        two_vectors,
    ),
    Case(
        "corrcoef",
        "corrcoef",
        lambda a, b: retape.stack([a, b]).corrcoef()[0, 1],
        lambda a, b: covariance(a, b) / sqrt(variance(a) * variance(b)),
        two_vectors,
    ),
    Case(
        "dist",
        "dist",
        lambda a, b: a.dist(b, 3),
        lambda a, b: p_norm(list(map(operator.sub, a, b)), 3),
        two_vectors,
    ),
]
