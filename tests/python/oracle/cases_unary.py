"""Pointwise functions of one operand."""

from mpmath import mp

import retape

from . import INF, Case, Miss, signed
from .formulas import digamma, erfc, erfinv, lgamma, sigmoid, trigamma
from .points import everywhere, finite, positive


def within_one(f):
    return signed(*f.sizes[:5], *f.around(1.0)[:3])


def unary(name, formula, points=everywhere, **more):
    return Case(name, name, getattr(retape, name), formula, points, **more)


def logit(x):
    return mp.log(x / (1 - x))


def unit_interval(f):
    return [*f.sizes[:6], *f.around(0.5), *f.around(1.0)[:2]]


def tails(f):
    return [0.0, f.tiny, -2.5, 0.95 * f.exp_limit**0.5, *signed(f.huge, f.max, INF)]


def gamma_points(f):
    return [0.0, f.tiny, -f.tiny, 1.0, 2.0, -2.5, f.huge, 0.9 * f.max, INF]


def saturation(slope_is_small):
    """These read their result, so that it may overwrite the input, and have only its digits."""
    return Miss(
        "the error of the derivatives is a few epsilons of one, and not of their own size",
        # A card's tanh may be off by two ulps, and its derivatives magnify that.
        lambda e: e.order > 0 and slope_is_small(e) and abs(e.got - e.want) <= 4 * e.format.eps,
    )


CASES = [
    unary("neg", lambda x: -x),
    unary("abs", abs),
    unary("conj", lambda x: x),
    unary("real", lambda x: x),
    unary("sign", mp.sign),
    unary("sgn", mp.sign),
    unary("angle", lambda x: mp.pi if x < 0 else 0),
    unary("square", lambda x: x * x),
    unary("reciprocal", lambda x: 1 / x),
    unary("sqrt", mp.sqrt, positive),
    unary("rsqrt", lambda x: 1 / mp.sqrt(x), positive),
    unary("nan_to_num", lambda x: x, finite),
    unary("floor", mp.floor, finite),
    unary("ceil", mp.ceil, finite),
    unary("round", mp.nint, finite),
    unary("trunc", int, finite),
    unary("frac", lambda x: x - int(x), finite),
    unary("exp", mp.exp),
    unary("exp2", lambda x: mp.exp(x * mp.ln2)),
    unary("expm1", lambda x: mp.exp(x) - 1, misses=[saturation(lambda e: e.point[0] < -3)]),
    unary("log", mp.log, positive),
    unary("log2", lambda x: mp.log(x) / mp.ln2, positive),
    unary("log10", lambda x: mp.log(x) / mp.ln10, positive),
    unary("log1p", lambda x: mp.log(1 + x), lambda f: positive(f) + within_one(f)),
    unary(
        "sigmoid",
        sigmoid,
        misses=[saturation(lambda e: e.point[0] > 3 or (e.order == 2 and abs(e.point[0]) < 0.1))],
    ),
    unary("logit", logit, unit_interval),
    Case(
        "logit with eps",
        "logit",
        lambda x: x.logit(2**-10),
        lambda x: logit(min(max(x, mp.ldexp(1, -10)), 1 - mp.ldexp(1, -10))),
        everywhere,
    ),
    unary("sin", mp.sin, finite),
    unary("cos", mp.cos, finite),
    unary("tan", mp.tan, lambda f: finite(f) + f.around(float(mp.pi / 2))),
    unary("asin", mp.asin, within_one),
    unary("acos", mp.acos, within_one),
    unary("atan", mp.atan, lambda f: everywhere(f) + signed(f.max**0.3)),
    unary("sinh", mp.sinh),
    unary("cosh", mp.cosh),
    unary("tanh", mp.tanh, misses=[saturation(lambda e: abs(e.point[0]) > 2)]),
    unary("asinh", mp.asinh, lambda f: everywhere(f) + signed(f.max**0.4)),
    unary("acosh", mp.acosh, lambda f: [*f.around(1.0)[2:], *f.sizes[6:]]),
    unary("atanh", mp.atanh, within_one),
    unary("erf", lambda x: 1 - erfc(x), tails),
    unary("erfc", erfc, tails),
    unary("erfinv", erfinv, lambda f: [0.0, f.tiny, -0.3, -1 + f.eps, 1 - 1000 * f.eps]),
    unary("lgamma", lgamma, gamma_points),
    unary("digamma", digamma, gamma_points),
    Case("polygamma", "polygamma", lambda x: x.polygamma(1), trigamma, gamma_points),
    Case(
        "round to decimals",
        "round",
        lambda x: x.round(decimals=2),
        lambda x: mp.nint(100 * x) / 100,
        finite,
    ),
]
