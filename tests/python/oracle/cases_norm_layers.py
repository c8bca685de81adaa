"""The norm layers, each over one set of three elements with one weight."""

import math

from mpmath import sqrt

import retape.nn.functional as F

from . import INF, Case, Miss


def sets(f):
    return [
        [0.0, 0.0, 0.3],
        [3 * f.huge, -4 * f.huge, f.huge],
        [3 * f.tiny, -4 * f.tiny, 0.0],
        [1 / f.eps, 1 / f.eps + 1, 1 / f.eps + 3],
        [0.9 * f.max] * 3,
        [0.9 * f.max, -0.9 * f.max, 0.8 * f.max],
        [INF, 1.0, 2.0],
        [3 * f.subnormal, -40 * f.subnormal, 0.0],
    ]


def misses(eps):
    def is_subnormal(e):
        return max(map(abs, e.point[0])) < e.format.normal

    return [
        Miss(
            "an infinite element gives NaN, as in PyTorch, and not the limit",
            lambda e: INF in e.point[0] and math.isnan(e.got),
        ),
        Miss(
            "the curvature at subnormal elements has few digits",
            lambda e: is_subnormal(e) and e.order == 2,
        )
        if eps
        else Miss("without eps, the inverse of a subnormal deviation overflows", is_subnormal),
    ]


def layer(op, function, eps):
    def formula(x, weight):
        mean = 0 if op == "rms_norm" else sum(x) / 3
        deviation = sqrt(sum((v - mean) ** 2 for v in x) / 3 + eps)
        return [(v - mean) / deviation * weight for v in x]

    return Case(
        f"{op} with eps {eps}",
        op,
        lambda x, weight: function(x, weight, eps),
        formula,
        lambda f: [(x, 1.5) for x in sets(f)],
        misses(eps),
        input_ulps=0,
    )


def layer_norm(x, weight, eps):
    return F.layer_norm(x, (3,), weight.expand(3), eps=eps)


def rms_norm(x, weight, eps):
    return F.rms_norm(x, (3,), weight.expand(3), eps=eps)


def group_norm(x, weight, eps):
    return F.group_norm(x[None], 1, weight.expand(3), eps=eps)


def instance_norm(x, weight, eps):
    return F.instance_norm(x[None, None], weight=weight[None], eps=eps)


def batch_norm(x, weight, eps):
    return F.batch_norm(x[:, None], None, None, weight[None], training=True, eps=eps)


CASES = [
    layer("layer_norm", layer_norm, 1e-5),
    layer("layer_norm", layer_norm, 0.0),
    layer("rms_norm", rms_norm, 0.0),
    layer("group_norm", group_norm, 1e-5),
    layer("instance_norm", instance_norm, 0.0),
    layer("batch_norm", batch_norm, 1e-5),
]
