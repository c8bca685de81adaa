"""Losses that compare each element with its own target."""

from mpmath import mp

import retape.nn.functional as F

from . import INF, Case, Miss, signed
from .formulas import softplus
from .points import pairs


def gaps(f):
    return pairs([0.0, f.tiny, -2.5, f.huge, -f.max, INF], [0.0, 0.3, -2.5, f.huge])


def loss(name, formula, points, *, label=None, misses=(), constants=(), **options):
    def function(x, t):
        return getattr(F, name)(x, t, reduction="sum", **options)

    return Case(label or name, name, function, formula, points, misses, constants)


def masked(name, formula, inputs, targets):
    """The second of two elements has a weight of zero."""

    def function(x, t):
        return getattr(F, name)(x, t, weight=x.new_tensor([2.0, 0.0]), reduction="sum")

    def points(f):
        return [([0.3, x], [0.5, t]) for x, t in pairs(inputs(f), targets)]

    return Case(
        f"{name} with a zero weight", name, function, lambda x, t: 2 * formula(x[0], t[0]), points
    )


def far(f):
    return [f.huge, -INF]


def squared(x, t):
    return (x - t) ** 2


def huber(x, t, delta=1):
    gap = abs(x - t)
    return gap * gap / 2 if gap < delta else delta * (gap - delta / 2)


def floored_log(x):
    return max(mp.log(x), -100) if x > 0 else -100


def is_floored(x, t, by_target):
    return min(x, 1 - x) < 1e-12 and (by_target or t != round(x))


def cross_entropy(x, t):
    return -t * floored_log(x) - (1 - t) * floored_log(1 - x)


def from_logits(x, t, pos_weight=1):
    return pos_weight * t * softplus(-x) + (1 - t) * softplus(x)


def logits(f):
    return pairs(signed(0.0, 12.0, 2 * f.exp_limit, f.max, INF), [0.0, 0.3, 1.0])


CASES = [
    loss("mse_loss", squared, gaps),
    loss("l1_loss", lambda x, t: abs(x - t), gaps),
    loss("huber_loss", lambda x, t: huber(x, t, 0.5), gaps, delta=0.5),
    loss("smooth_l1_loss", lambda x, t: huber(x, t, 0.5) * 2, gaps, beta=0.5),
    loss(
        "binary_cross_entropy",
        cross_entropy,
        lambda f: pairs([0.0, f.tiny, 1e-9, 0.3, 1 - 2 * f.eps, 1.0], [0.0, 0.3, 1.0]),
        misses=[
            Miss(
                "as in PyTorch, the slope divides by at least 1e-12 where a prediction is wrong",
                lambda e: e.by[:1] == (0,) and is_floored(*e.point, by_target=1 in e.by),
            )
        ],
    ),
    loss("binary_cross_entropy_with_logits", from_logits, logits),
    Case(
        "binary_cross_entropy_with_logits with pos_weight",
        "binary_cross_entropy_with_logits",
        lambda x, t, weight: F.binary_cross_entropy_with_logits(x, t, pos_weight=weight),
        from_logits,
        lambda f: [
            (x, t, weight) for x in signed(2.5, INF) for t in (0.3, 1.0) for weight in (0.0, 3.0)
        ],
        constants=[2],
    ),
    loss(
        "kl_div",
        lambda x, t: t * (mp.log(t) - x),
        lambda f: pairs([0.0, -2.5, -f.max, -INF], [3 * f.subnormal, f.tiny, 0.3, 1.0]),
    ),
    loss(
        "kl_div",
        lambda x, t: 0,
        lambda f: pairs([0.0, -f.max, -INF], [0.0]),
        label="kl_div with a zero target",
    ),
    loss(
        "kl_div",
        lambda x, t: mp.exp(t) * (t - x),
        lambda f: pairs([0.0, -2.5, -f.huge, -INF], [0.0, -2.5, -INF]) + [(-2.5, -2 * f.exp_limit)],
        label="kl_div of logarithms",
        log_target=True,
    ),
    masked("mse_loss", squared, far, [0.0]),
    masked("l1_loss", lambda x, t: abs(x - t), far, [0.0]),
    masked("huber_loss", huber, far, [0.0]),
    masked("binary_cross_entropy", cross_entropy, lambda _: [0.0, 1.0], [0.0, 1.0]),
    masked("binary_cross_entropy_with_logits", from_logits, lambda _: signed(INF), [0.3]),
]
