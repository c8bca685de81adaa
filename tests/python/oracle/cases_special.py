"""The functions of retape.special, and the pointwise ops on signs and neighbours."""

import math

from mpmath import mp

import retape

from . import INF, Case, Miss, signed
from .formulas import lgamma
from .points import everywhere, finite, pairs


def series(ratio):
    """1 and its successors, each `ratio(k)` times the last, until they vanish or turn to grow."""
    total = term = mp.one
    for k in range(100_000):
        term *= ratio(k)
        total += term
        if abs(term) < mp.eps * abs(total):
            break
    return total


def erfcx(x):
    if x > 100:
        return series(lambda k: -(k + 0.5) / x**2 if k < 40 else 0) / (x * mp.sqrt(mp.pi))
    return mp.exp(x * x) * mp.erfc(x) if x > -100 else mp.exp(x * x) * 2


def ndtr(x):
    if abs(x) > 100:
        return mp.mpf(x > 0)
    return mp.erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x):
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2 if x < -1 else mp.log1p(-ndtr(-x))


def ndtri(p):
    if not 0 < p < 1:
        raise ValueError
    if p > 0.5:
        return -ndtri(1 - p)
    if mp.prec > 200:
        with mp.workprec(mp.prec // 2 + 64):
            x, steps = ndtri(+p), 1
    else:
        x, steps = -mp.sqrt(-2 * mp.log(2 * p)), 12
    for _ in range(steps):
        x -= mp.log(ndtr(x) / p) * ndtr(x) / mp.npdf(x)
    return x


def bessel(order, x, scaled=False):
    size = abs(x)
    if size < 200:
        value = (x / 2) ** order * series(lambda k: x * x / (4 * (k + 1) * (k + 1 + order)))
        return value * mp.exp(-size) if scaled else value
    tail = series(lambda k: ((k + 0.5) ** 2 - order**2) / (2 * (k + 1) * size) if k < 40 else 0)
    value = mp.sign(x) ** order * tail / mp.sqrt(2 * mp.pi * size)
    return value if scaled else value * mp.exp(size)


def special(name, formula, points, **more):
    return Case(name, name, getattr(retape.special, name), formula, points, **more)


def growing(f):
    return [0.0, f.tiny, -0.3, 2.5, -12.0, 30.0, -1.003 * f.exp_limit, 2 * f.exp_limit]


def scaled(f):
    return [0.0, f.tiny, -0.3, 2.5, -12.0, 30.0, 1e4, -f.huge, 0.9 * f.max, INF]


def tails(f):
    return [0.0, f.tiny, 0.3, -1.5, -2.5, 5.0, -12.0, *signed(f.huge, INF)]


def apart(f):
    return pairs([f.tiny, -2.5, 0.9 * f.max, INF], [0.3, -f.huge, -INF])


CASES = [
    special("ndtr", ndtr, tails),
    special("log_ndtr", log_ndtr, lambda f: [*tails(f), -40.0, -1e5, -1e12]),
    special(
        "ndtri",
        ndtri,
        lambda f: [f.tiny, 1e-3, 0.01, 0.3, 0.5, 0.9, 1 - f.eps],
        misses=[
            Miss(
                "in the tail, exp magnifies the rounding of the result by its square",
                lambda e: (
                    e.order > 0
                    and abs(e.got / e.want - 1) < -4 * math.log(e.point[0]) * e.format.eps
                ),
            )
        ],
    ),
    special(
        "erfcx", erfcx, lambda f: [0.0, f.tiny, 0.3, 1.5, 2.5, -2.5, 20.0, -9.0, 1e6, f.huge, INF]
    ),
    special("entr", lambda x: -x * mp.log(x), lambda f: f.sizes),
    special(
        "xlog1py",
        lambda a, b: a * mp.log1p(b) if a else 0,
        lambda f: pairs([0.0, f.tiny, -2.5], [-1.0, -1 + f.eps, f.tiny, 1.0, f.huge, INF]),
    ),
    special("i0", lambda x: bessel(0, x), growing),
    special("i1", lambda x: bessel(1, x), growing),
    special("i0e", lambda x: bessel(0, x, scaled=True), scaled),
    special("i1e", lambda x: bessel(1, x, scaled=True), scaled),
    special(
        "sinc",
        mp.sincpi,
        lambda f: [0.0, 3 * f.subnormal, f.tiny, 1e-3, -0.3, 0.33, 1.0, -2.5, f.huge, 0.9 * f.max],
        misses=[
            Miss(
                "rounding pi x loses the phase of a huge x, and only the amplitude is left",
                lambda e: e.point[0] > 1e20 and abs(e.got) <= math.pi ** (e.order - 1) / e.point[0],
            )
        ],
    ),
    Case(
        "mvlgamma",
        "mvlgamma",
        lambda x: x.mvlgamma(2),
        lambda x: lgamma(x) + lgamma(x - 0.5) + mp.log(mp.pi) / 2,
        lambda f: [0.5 + f.eps, 1.0, 7.5, f.huge],
    ),
    Case("deg2rad", "deg2rad", retape.deg2rad, lambda x: x * mp.pi / 180, everywhere),
    Case("rad2deg", "rad2deg", retape.rad2deg, lambda x: x * 180 / mp.pi, everywhere),
    Case("copysign", "copysign", retape.copysign, lambda a, b: abs(a) * mp.sign(b), apart),
    Case("fmax", "fmax", retape.fmax, max, apart),
    Case("fmin", "fmin", retape.fmin, min, apart),
    Case(
        "nextafter, to within its step",
        "nextafter",
        retape.nextafter,
        lambda a, _: a,
        lambda f: pairs(finite(f), [INF]),
    ),
    Case(
        "heaviside",
        "heaviside",
        retape.heaviside,
        lambda x, value: value if x == 0 else int(x > 0),
        lambda f: pairs([0.0, f.subnormal, -2.5, INF], [0.3, -INF]),
        constants=[0],
    ),
    Case(
        "isposinf and isneginf",
        "isposinf isneginf",
        lambda x: retape.where(x.isposinf() | x.isneginf(), 0, x),
        lambda x: x,
        finite,
    ),
    Case(
        "samples that have one outcome",
        "exponential poisson random",
        lambda x: (x.clone().exponential_(INF), retape.poisson(0 * x), x.clone().random_(3, 4)),
        lambda _: (0, 0, 3),
        lambda _: [2.5],
    ),
]
