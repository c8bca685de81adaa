"""Fourier transforms. Complex numbers go in and out as pairs of real ones."""

import mpmath

import retape

from . import Case


def transform(numbers, sign):
    n = len(numbers)
    return [
        sum(x * mpmath.expjpi(mpmath.mpf(2 * sign * j * k) / n) for j, x in enumerate(numbers))
        for k in range(n)
    ]


def pairs(numbers):
    return [(mpmath.re(z), mpmath.im(z)) for z in numbers]


def unpaired(parts):
    return [mpmath.mpc(*parts[i : i + 2]) for i in range(0, len(parts), 2)]


def from_half(parts, n, sign):
    half = unpaired(parts)
    whole = half + [mpmath.conj(z) for z in half[(n - 1) // 2 : 0 : -1]]
    return [mpmath.re(z) for z in transform(whole, sign)]


def as_complex(x):
    return retape.view_as_complex(x.view(-1, 2))


def as_real(x):
    return retape.view_as_real(x) if x.is_complex() else x


def signals(f):
    signal = [1.0, -2.0, 0.5, 3.0, 0.0, -0.25]
    return [([scale * x for x in signal],) for scale in (1.0, f.tiny, f.huge)]


def along_dims(op, prepare, formula, n=None):
    """The function of one dim, and the two for several dims, of which the first has size 1."""
    one, two, many = (getattr(retape.fft, op + suffix) for suffix in ("", "2", "n"))
    sizes = (1, n or -1)
    functions = {
        op: lambda x: as_real(one(prepare(x), n)),
        op + "2": lambda x: as_real(two(prepare(x)[None], sizes)),
        op + "n": lambda x: as_real(many(prepare(x)[None], sizes)),
    }
    return [Case(f"{name} {n}", name, f, formula, signals) for name, f in functions.items()]


def real_of_length(n):
    def half_spectrum(x):
        return pairs(transform(x[:n], -1)[: n // 2 + 1])

    def signal(x):
        return [y / n for y in from_half(x, n, 1)]

    return along_dims("rfft", lambda x: x, half_spectrum, n) + along_dims(
        "irfft", as_complex, signal, n
    )


def short_time(x, window):
    frames = [[a * b for a, b in zip(x[at : at + 2], window, strict=True)] for at in (0, 1)]
    return [pairs(terms) for terms in zip(*(transform(f, -1) for f in frames), strict=True)]


def from_short_time(x, window):
    (a, b), (c, d) = ([(x[t] + x[2 + t]) / 2, (x[t] - x[2 + t]) / 2] for t in (0, 1))
    first, second = window
    return [a / first, (b * second + c * first) / (first**2 + second**2), d / second]


CASES = [
    *along_dims("fft", as_complex, lambda x: pairs(transform(unpaired(x), -1))),
    *along_dims("ifft", as_complex, lambda x: pairs(z / 3 for z in transform(unpaired(x), 1))),
    *real_of_length(4),
    *real_of_length(5),
    Case(
        "hfft",
        "hfft",
        lambda x: retape.fft.hfft(as_complex(x)),
        lambda x: from_half(x, 4, -1),
        signals,
    ),
    Case(
        "ihfft",
        "ihfft",
        lambda x: as_real(retape.fft.ihfft(x)),
        lambda x: pairs(z / 6 for z in transform(x, 1)[:4]),
        signals,
    ),
    Case(
        "fftshift",
        "fftshift ifftshift",
        lambda x: (retape.fft.fftshift(x), retape.fft.ifftshift(x)),
        lambda x: [x[2:] + x[:2], x[1:] + x[:1]],
        lambda f: [([1.0, f.tiny, -f.huge],)],
    ),
    Case(
        "polar",
        "polar",
        lambda size, angle: as_real(retape.polar(size, angle)),
        lambda size, angle: [size * mpmath.cos(angle), size * mpmath.sin(angle)],
        lambda f: [(2.0, 0.5), (0.0, 1.0), (-3.0, 0.0), (f.huge, -4.0), (f.tiny, 2.0)],
    ),
    Case(
        "stft",
        "stft",
        lambda x, window: retape.stft(x, 2, 1, window=window, center=False, return_complex=False),
        short_time,
        lambda f: [([1.0, -2.0, 0.5], [0.25, 3.0]), ([f.huge, 0.0, -f.huge], [1.0, 0.0])],
    ),
    Case(
        "istft",
        "istft",
        lambda x, window: retape.istft(x.view(2, 2) + 0j, 2, 1, window=window, center=False),
        from_short_time,
        lambda f: [([1.0, -2.0, 0.5, 3.0], [0.25, 3.0]), ([f.huge, 0.0, 1.0, 2.0], [1.0, 0.5])],
    ),
]
