"""Functions that mpmath lacks, or that take it too long in thousands of bits."""

from mpmath import mp, mpf

SHIFT, TERMS = 32, 12  # these leave an error of 1e-34 in Stirling's series


def decay(x):
    """exp(-|x|), which is cut off far below every format's range."""
    return mp.exp(-abs(x)) if abs(x) < 10_000 else mpf(0)


def sigmoid(x):
    e = decay(x)
    return (e if x < 0 else 1) / (1 + e)


def softplus(x):
    return max(x, 0) + mp.log(1 + decay(x))


def erfc(x):
    if abs(x) > 100:
        return 1 - mp.sign(x)
    return mp.erfc(x)


def erfinv(x):
    if abs(x) >= 1:
        raise ValueError
    if mp.prec <= 200:
        return mp.erfinv(x)
    with mp.workprec(mp.prec // 2 + 64):
        y = erfinv(+x)
    return y - (mp.erf(y) - x) * mp.exp(y * y) * mp.sqrt(mp.pi) / 2


def _stirling(z, divisor):
    return sum(mp.bernoulli(n) / divisor(n) / z**n for n in range(2, 2 * TERMS + 1, 2))


def lgamma(x):
    z = x + SHIFT
    series = (
        (z - 0.5) * mp.log(z) - z + mp.log(2 * mp.pi) / 2 + z * _stirling(z, lambda n: n * (n - 1))
    )
    return series - mp.log(abs(mp.fprod(x + k for k in range(SHIFT))))


def digamma(x):
    z = x + SHIFT
    return mp.log(z) - 0.5 / z - _stirling(z, lambda n: n) - sum(1 / (x + k) for k in range(SHIFT))


def trigamma(x):
    z = x + SHIFT
    return (1 + 0.5 / z + _stirling(z, lambda _: 1)) / z + sum((x + k) ** -2 for k in range(SHIFT))
