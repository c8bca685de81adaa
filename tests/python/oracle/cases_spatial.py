"""Pools of volumes, adaptive pools, patches and resampling."""

import mpmath
import numpy as np

import retape.nn.functional as F

from . import Case
from .cases_movement import moves
from .cases_products import SUM_OVERFLOWS, average, convolution


def maximum(op, shape, size):
    def function(x):
        pool = getattr(F, op)
        return pool(x.view(shape), size), pool(x.view(shape), size, return_indices=True)[0]

    return moves(f"{op} {op}_with_indices", function, lambda x: [x.max()] * 2)


def triangle(distance):
    return max(1 - abs(distance), 0)


def keys(distance, a=-0.75):
    x = abs(distance)
    if x < 1:
        return (a + 2) * x**3 - (a + 3) * x**2 + 1
    return a * (x**3 - 5 * x**2 + 8 * x - 4) if x < 2 else 0


def lanczos(distance):
    return mpmath.sincpi(distance) * mpmath.sincpi(distance / 3) if abs(distance) < 3 else 0


PADDED = {
    "zeros": lambda row, i: row[i] if 0 <= i < len(row) else 0 * row[0],
    "border": lambda row, i: row[min(max(i, 0), len(row) - 1)],
    "reflection": lambda row, i: [*row, *row[::-1]][i % (2 * len(row))],
}


def between(row, place, kernel, padding):
    """The padded row, convolved with the kernel."""
    below = int(mpmath.floor(place))
    return sum(PADDED[padding](row, i) * kernel(place - i) for i in range(below - 1, below + 3))


def sampled(mode, kernel, padding):
    def formula(image, point):
        x, y = point[0] + 0.5, point[1] + 0.5
        return between([between(row, x, kernel, padding) for row in image], y, kernel, padding)

    def points(f):
        image = [[0.5, -2.0], [3.0, 1.25]]
        return [(image, [0.125, -0.25]), ((np.array(image) * f.huge).tolist(), [-1.25, 0.75])]

    return Case(
        f"grid_sample, {mode} with {padding}",
        "grid_sample",
        lambda image, at: F.grid_sample(image.view(1, 1, 2, 2), at.view(1, 1, 1, 2), mode, padding),
        formula,
        points,
        # Where a mirror makes the image flat, the slopes of the taps cancel.
        terms=lambda e: abs(e.point[0][1][0]) if e.by and set(e.by) == {1} else 0.0,
    )


def resized(mode, formula, **options):
    return Case(
        f"interpolate, {mode} with {options}",
        "interpolate",
        lambda x: F.interpolate(x.view(1, 1, 1, 3), (1, 2), mode=mode, **options),
        lambda x: [formula(x, mpmath.mpf(place)) for place in (0.25, 1.75)],
        lambda f: [[0.5, -2.0, 3.0], [f.huge, 0.0, f.tiny]],
    )


def antialiased(mode, kernel):
    def formula(x, place):
        weights = [kernel((i - place) / 1.5) for i in range(3)]
        return np.dot(weights, x) / sum(weights)

    return resized(mode, formula, antialias=True)


CASES = [
    maximum("max_pool3d", (1, 2, 1, 2), (2, 1, 2)),
    maximum("adaptive_max_pool1d", (1, 4), 1),
    maximum("adaptive_max_pool2d", (1, 2, 2), 1),
    maximum("adaptive_max_pool3d", (1, 2, 2, 1), 1),
    average("avg_pool3d", lambda x: F.avg_pool3d(x.view(1, 2, 1, 1), (2, 1, 1)), SUM_OVERFLOWS),
    average(
        "adaptive_avg_pool1d", lambda x: F.adaptive_avg_pool1d(x[None], 3)[..., 1], SUM_OVERFLOWS
    ),
    average(
        "adaptive_avg_pool3d",
        lambda x: F.adaptive_avg_pool3d(x.view(1, 2, 1, 1), (3, 1, 1))[:, 1],
        SUM_OVERFLOWS,
    ),
    convolution("conv_transpose3d", 3, np.convolve),
    moves(
        "fold", lambda x: F.fold(x, (1, 3), (1, 2)), lambda x: [x[0, 0], x[0, 1] + x[1, 0], x[1, 1]]
    ),
    moves(
        "pixel_shuffle pixel_unshuffle",
        lambda x: (F.pixel_shuffle(x.view(4, 1, 1), 2), F.pixel_unshuffle(x[None], 2)),
        lambda x: [x, x],
    ),
    Case(
        "affine_grid",
        "affine_grid",
        lambda theta: F.affine_grid(theta[None], (1, 1, 1, 3)),
        lambda theta: [[row[0] * x / 3 + row[2] for row in theta] for x in (-2, 0, 2)],
        lambda f: [[[1.0, 0.5, -0.25], [f.huge, f.huge, f.tiny]]],
    ),
    *(
        sampled(mode, kernel, padding)
        for mode, kernel in (("bilinear", triangle), ("bicubic", keys))
        for padding in PADDED
    ),
    resized("bicubic", lambda x, place: between(x, place, keys, "border")),
    antialiased("bilinear", triangle),
    antialiased("bicubic", lambda distance: keys(distance, -0.5)),
    antialiased("lanczos", lanczos),
]
