"""Pointwise functions of two or three operands."""

import math

from mpmath import mp

import retape

from . import INF, Case, Miss, signed
from .formulas import softplus
from .points import pairs


def is_repeated(entry):
    return entry.kind in ("second", "by gradient")


STEEP = Miss(
    "beside tiny operands, a second derivative with a term out of range may be NaN",
    lambda e: is_repeated(e) and math.isnan(e.got) and max(map(abs, e.point)) < 1e-20,
)
ZERO_TIMES_INFINITY = Miss(
    "as IEEE 754 has it, 0 * inf is NaN", lambda e: e.order == 0 and math.isnan(e.got)
)


POW_MISSES = [
    Miss(
        "beside a tiny base and an exponent near zero, a second derivative has terms out of range",
        lambda e: is_repeated(e) and 0 < e.point[0] < 1e-20 and abs(e.point[1]) < 0.0625,
    ),
    Miss(
        "the mixed partial passes through a power that is out of range, or a base of 0 or inf",
        lambda e: e.by in ((0, 1), (1, 0)) and not 1e-20 < e.point[0] < 1e20,
    ),
    Miss(
        "an infinite second derivative at an infinite exponent is NaN",
        lambda e: e.order == 2 and e.point[1] == INF == e.want,
    ),
]


def sizes(f):
    return [0.0, -3 * f.subnormal, f.tiny, -2.5, f.huge, -0.9 * f.max, INF]


def grid(f):
    """The pairs that have a ratio, which two zeros and two infinities do not."""
    seconds = [-0.0, 5 * f.subnormal, -2 * f.tiny, 0.3, 3 * f.huge, -INF]
    apart = [(a, b) for a, b in pairs(sizes(f), seconds) if abs(a) != abs(b)]
    return apart + pairs([-2.5, -0.9 * f.max], [0.8 * f.max])


def few(f):
    return pairs([0.0, f.tiny, -2.5, 0.9 * f.max, INF], [-0.0, 0.3, f.huge, -INF])


def divisions(f):
    return pairs([0.0, f.tiny, -2.5, f.huge], [-2 * f.tiny, 0.3, 3 * f.huge])


def staircases(f):
    return [
        (0.0, f.tiny),
        (-2.5, 0.3),
        (7 * f.tiny, -2 * f.tiny),
        (7 * f.huge, 3 * f.huge),
        (2.5, INF),
    ]


def incoming(f):
    return [1.0, 0.0, f.tiny, f.huge]


def binary(name, formula, points=few, **more):
    return Case(name, name, getattr(retape, name), formula, points, **more)


def power(exponent):
    def points(f):
        sizes = [*f.sizes, f.max**0.4, f.max**-0.4]
        return signed(*sizes) if exponent == int(exponent) else sizes

    return Case(f"pow to {exponent}", "pow", lambda x: x**exponent, lambda x: x**exponent, points)


def powers(f):
    exponents = [0.0, f.tiny, 0.01, 1.0, 2.0, -1.25]
    usual = pairs([3 * f.subnormal, f.tiny, 1.0, 4.0, f.huge], exponents)
    # A power of a tiny exponent nears its limit too slowly to be followed.
    limits = pairs([0.0, INF], [0.5, 1.0, 2.5, -1.25]) + pairs([0.3, 4.0], signed(1e6, INF))
    return usual + limits


def clamp(x, low, high):
    return min(max(x, low), high)


def lerps(f):
    ends = [(0.0, 1.0), (f.tiny, f.huge), (-0.9 * f.max, 0.8 * f.max), (INF, 2.5), (2.5, -INF)]
    return [(a, b, weight) for a, b in ends for weight in (0.0, f.tiny, 0.3, 1.0)]


def parts(z):
    return z.real, z.imag


CASES = [
    binary("add", lambda a, b: a + b),
    binary("sub", lambda a, b: a - b),
    Case("add with alpha", "add", lambda a, b: a.add(b, alpha=-0.5), lambda a, b: a - b / 2, few),
    binary("mul", lambda a, b: a * b, misses=[ZERO_TIMES_INFINITY]),
    binary("div", lambda a, b: a / b, grid, misses=[STEEP]),
    Case(
        "div with extreme gradients",
        "div",
        retape.div,
        lambda a, b: a / b,
        lambda f: [(1.0, f.tiny), (-2.5, f.huge), (f.huge, 3 * f.huge)],
        gradients=incoming,
        order=1,
    ),
    Case(
        "reciprocal with extreme gradients",
        "reciprocal",
        retape.reciprocal,
        lambda x: 1 / x,
        lambda f: [f.tiny, f.huge],
        gradients=incoming,
        order=1,
    ),
    Case(
        "rsqrt with extreme gradients",
        "rsqrt",
        retape.rsqrt,
        lambda x: x**-0.5,
        lambda f: [f.max**-0.75, f.max**0.75],
        gradients=incoming,
        order=1,
    ),
    Case(
        "div that truncates",
        "div",
        lambda a, b: a.div(b, rounding_mode="trunc"),
        lambda a, b: int(a / b),
        staircases,
    ),
    binary("floor_divide", lambda a, b: mp.floor(a / b), staircases),
    binary("fmod", lambda a, b: a - int(a / b) * b, staircases),
    binary("remainder", lambda a, b: a - mp.floor(a / b) * b, staircases),
    Case(
        "addcmul",
        "addcmul",
        lambda a, b, c: a.addcmul(b, c, value=-0.5),
        lambda a, b, c: a - b * c / 2,
        lambda f: [(1.0, b, c) for b, c in divisions(f)],
    ),
    Case(
        "addcdiv",
        "addcdiv",
        lambda a, b, c: a.addcdiv(b, c, value=-0.5),
        lambda a, b, c: a - b / c / 2,
        lambda f: [(1.0, b, c) for b, c in divisions(f)],
    ),
    binary("lerp", lambda a, b, weight: (1 - weight) * a + weight * b, lerps),
    binary("maximum", max),
    binary("minimum", min),
    binary("clamp_min", max),
    binary("clamp_max", min),
    binary("clamp", clamp, lambda f: [(x, -1.0, high) for x in sizes(f) for high in (0.3, INF)]),
    Case("clamp to numbers", "clamp", lambda x: x.clamp(-1, 2), lambda x: clamp(x, -1, 2), sizes),
    Case(
        "where",
        "where",
        lambda a, b: retape.where(a > 1, a, b),
        lambda a, b: a if a > 1 else b,
        few,
    ),
    binary("pow", lambda a, b: a**b, powers, misses=POW_MISSES),
    *map(power, [0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5, 0.25]),
    Case(
        "pow of -1",
        "pow",
        retape.pow,
        lambda a, b: a ** int(b),
        lambda f: [(-1.0, 4 / f.eps)],
        constants=[1],
    ),
    Case("pow of a number", "pow", lambda x: 2.5**x, lambda x: mp.exp(x * mp.log(2.5)), sizes),
    binary("atan2", mp.atan2, grid, misses=[STEEP]),
    binary("hypot", mp.hypot, grid),
    binary(
        "logaddexp",
        lambda a, b: max(a, b) + softplus(-abs(a - b)),
        lambda f: pairs(
            [0.0, 12.0, -2 * f.exp_limit, f.huge, -f.max, INF, -INF], [0.0, f.huge, -INF]
        ),
        input_ulps=0,
    ),
    binary(
        "xlogy",
        lambda a, b: a * mp.log(b) if a else 0,
        lambda f: pairs([0.0, f.tiny, -2.5, f.huge], [0.0, f.tiny, 1.0, f.huge, INF]),
    ),
    Case(
        "complex",
        "complex real imag conj view_as_real view_as_complex",
        lambda a, b: parts(
            retape.view_as_complex(retape.view_as_real(retape.complex(a, b))).conj()
        ),
        lambda a, b: (a, -b),
        divisions,
    ),
    Case(
        "abs and angle of complex numbers",
        "abs angle",
        lambda a, b: (retape.complex(a, b).abs(), retape.complex(a, b).angle()),
        lambda a, b: (mp.hypot(a, b), mp.atan2(b, a)),
        lambda f: [(3 * size, -4 * size) for size in (f.max**-0.4, 1.0, f.huge)],
    ),
]
