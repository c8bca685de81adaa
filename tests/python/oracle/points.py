"""Sets of points that several files of cases use."""

from . import signed


def everywhere(f):
    return signed(*f.sizes, 12.0, 0.99 * f.exp_limit, 1.003 * f.exp_limit, 2 * f.exp_limit)


def finite(f):
    return signed(*f.sizes[:-1])


def positive(f):
    return [*f.sizes, f.normal, f.max**-0.35, 1 + f.eps]


def pairs(firsts, seconds):
    return [(a, b) for a in firsts for b in seconds]
