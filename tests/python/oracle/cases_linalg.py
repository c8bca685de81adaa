"""Linear algebra on matrices that are singular, have repeated values, or are of extreme sizes."""

import itertools
import math

import numpy as np
from mpmath import mp

import retape
from retape import linalg

from . import Case, Miss


def array(a):
    return np.array(a, dtype=object)


def det(a):
    """By Leibniz's formula, which needs no pivot."""

    def term(order):
        swaps = sum(i > j for i, j in itertools.combinations(order, 2))
        return (-1) ** swaps * mp.fprod(row[j] for row, j in zip(a, order, strict=True))

    return mp.fsum(map(term, itertools.permutations(range(len(a)))))


def inverse(m):
    (a, b), (c, d) = m
    return array([[d, -b], [-c, a]]) / (a * d - b * c)


def symmetric(x):
    """A 2x2 matrix from its lower triangle."""
    return x[retape.tensor([[0, 1], [1, 2]], device=x.device)]


def eigenvalues(x):
    a, b, d = x
    radius = mp.hypot((a - d) / 2, b)
    return [(a + d) / 2 - radius, (a + d) / 2 + radius]


def top_projector(x):
    low, high = eigenvalues(x)
    return (array([[x[0], x[1]], [x[1], x[2]]]) - low * np.eye(2, dtype=int)) / (high - low)


def gram(m):
    g = array(m).T @ array(m)
    return g[0, 0], g[0, 1], g[1, 1]


def singular_values(m):
    return [mp.sqrt(x) for x in reversed(eigenvalues(gram(m)))]


def top_eigenpair(m):
    """By the power method. The other eigenvalues must be nearly zero, so that few steps do."""
    v = array([1] + [0] * (len(m) - 1))
    for _ in range(3):
        v = m @ v
    return v @ m @ v / (v @ v), np.outer(v, v) / (v @ v)


def rank_one_part(a):
    u, s, vh = linalg.svd(a)
    return s[0], u[:, :1] * s[0] @ vh[:1]


def true_rank_one_part(a):
    value, projector = top_eigenpair(a.T @ a)
    return mp.sqrt(value), a @ projector


def top_of_eigh(a):
    values, vectors = linalg.eigh(a)
    return values[-1], vectors[:, -1:] * vectors[:, -1]


def along_two_directions(name, ops, function, formula, base, symmetrise=False):
    """A case for a larger matrix than the sweep can afford to vary element by element."""
    base = np.array(base)
    directions = (np.arange(2 * base.size) ** 2 % 7 - 3).reshape(*base.shape, 2)
    if symmetrise:
        directions = directions + directions.swapaxes(0, 1)

    def of_tensor(t):
        return function(t.new_tensor(base.tolist()) + t.new_tensor(directions.tolist()) @ t)

    def of_numbers(t):
        return formula(base + directions @ array(t))

    # Each derivative is a sum over the elements of the directions, of both signs.
    size = abs(directions).max()
    return Case(
        name,
        ops,
        of_tensor,
        of_numbers,
        lambda _: [[0.0, 0.0]],
        ulps=32,
        terms=lambda e: size**e.order,
    )


def cholesky(x):
    a, b, d = x
    return [mp.sqrt(a), 0, b / mp.sqrt(a), mp.sqrt(d - b * b / a)]


def triangle(x):
    return array([[x[0], 0], [x[1], x[2]]])


def positive_qr(a):
    q, r = linalg.qr(a)
    signs = r.diagonal().sign().detach()
    return q * signs, r * signs[:, None]


def true_qr(m):
    r = array(cholesky(gram(m))).reshape(2, 2).T
    return array(m) @ inverse(r), r


def exponential(m):
    """For a 2x2 matrix with two different eigenvalues."""
    (a, b), (c, d) = m
    mean, radius = (a + d) / 2, mp.sqrt(((a - d) / 2) ** 2 + b * c)
    unit = np.eye(2, dtype=int)
    slope = mp.sinh(radius) / radius if radius else 1
    return (unit * mp.cosh(radius) + (array(m) - unit * mean) * slope) * mp.exp(mean)


def scaled(point):
    """The point at an ordinary size, and at sizes whose squares are out of range."""
    return lambda f: [(np.array(point) * size).tolist() for size in (1, f.tiny, f.huge)]


def systems(matrix):
    return lambda f: [(a, b) for a, b in zip(scaled(matrix)(f), scaled([0.0, 1.5])(f), strict=True)]


def determinants(f):
    return [
        [[1.0, 2.0], [2.0, 4.0]],
        [[0.0, 0.0], [0.0, 0.0]],
        [[0.0, 1.0], [0.0, 0.0]],
        [[1.0, 1.0], [1.0, 1 + f.eps]],
        [[f.huge, 1.0], [0.0, f.tiny]],
        *scaled(REGULAR)(f),
    ]


def near_diagonal(*diagonal):
    return np.diag(diagonal).tolist()


def case(name, function, formula, points, ops=None, **more):
    return Case(name, ops or name, function, formula, points, ulps=32, input_ulps=0, **more)


def is_tiny(entry):
    return np.abs(entry.point[0]).max() < entry.format.eps


FIRST_OVERFLOWS = Miss(
    "a first derivative that overflows may be NaN instead of infinite",
    lambda e: math.isnan(e.got) and abs(e.want) > e.format.max,
)
SECOND_OVERFLOWS = Miss(
    "at a tiny matrix, second derivatives that are zero are lost beside those that overflow",
    lambda e: is_tiny(e) and e.order == 2 and e.want == 0 and not math.isfinite(e.got),
)
THROUGH_PINV = Miss(
    "a second backward passes through the derivative of pinv, which is out of range",
    lambda e: e.kind == "by gradient" and (is_tiny(e) or e.point[0][0] > 1 / e.format.eps),
)

REGULAR = [[0.5, 2.0], [-1.5, 0.0]]
DEFINITE = [2.0, 0.5, 1.0]

CASES = [
    case("det", linalg.det, det, determinants),
    *(
        along_two_directions(f"det at rank {rank}", "det", linalg.det, det, base)
        for rank, base in enumerate(
            [[[0] * 3] * 3, [[1, 2, 3], [2, 4, 6], [-1, -2, -3]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]]
        )
    ),
    case("slogdet", lambda a: linalg.slogdet(a)[1], lambda a: mp.log(det(a)), scaled(REGULAR)),
    case("inv", linalg.inv, inverse, scaled(REGULAR)),
    case("pinv", linalg.pinv, inverse, scaled(REGULAR), misses=[FIRST_OVERFLOWS]),
    case("solve", linalg.solve, lambda a, b: inverse(a) @ b, systems(REGULAR)),
    case(
        "lstsq",
        lambda a, b: linalg.lstsq(a[:, None], b).solution,
        lambda a, b: mp.fdot(a, b) / mp.fdot(a, a),
        systems([2.0, -1.0]),
        misses=[THROUGH_PINV],
    ),
    case(
        "solve_triangular",
        lambda x, b: linalg.solve_triangular(symmetric(x), b[:, None], upper=False),
        lambda x, b: inverse(triangle(x)) @ b,
        systems(DEFINITE),
        misses=[SECOND_OVERFLOWS],
    ),
    case("cholesky", lambda x: linalg.cholesky(symmetric(x)), cholesky, scaled(DEFINITE)),
    case(
        "cholesky_solve",
        lambda x, b: retape.cholesky_solve(b[:, None], symmetric(x)),
        lambda x, b: inverse(triangle(x) @ triangle(x).T) @ b,
        systems(DEFINITE),
        misses=[FIRST_OVERFLOWS],
    ),
    case("qr", positive_qr, true_qr, scaled([[0.5, 2.0], [-1.5, 1.0]]), misses=[SECOND_OVERFLOWS]),
    case("eigvalsh", lambda x: linalg.eigvalsh(symmetric(x)), eigenvalues, scaled(DEFINITE)),
    case(
        "eigh",
        lambda x: top_of_eigh(symmetric(x)),
        lambda x: (eigenvalues(x)[1], top_projector(x)),
        scaled(DEFINITE),
    ),
    case("svdvals", linalg.svdvals, singular_values, scaled(REGULAR)),
    case(
        "svd",
        rank_one_part,
        lambda a: (singular_values(a)[0], array(a) @ top_projector(gram(a))),
        scaled(REGULAR),
    ),
    along_two_directions(
        "eigh beside repeated values",
        "eigh",
        top_of_eigh,
        top_eigenpair,
        near_diagonal(2, 0, 0),
        True,
    ),
    along_two_directions(
        "eigvalsh beside repeated values",
        "eigvalsh",
        lambda a: linalg.eigvalsh(a)[-1] ** 2,
        lambda a: top_eigenpair(a)[0] ** 2,
        [[1, 2, 3], [2, 4, 6], [3, 6, 9]],
        True,
    ),
    *(
        along_two_directions(
            f"svd of a {kind} matrix of rank 1", "svd", rank_one_part, true_rank_one_part, base
        )
        for kind, base in {
            "square": near_diagonal(2, 0, 0),
            "tall": [[2, 0], [0, 0], [0, 0]],
            "wide": [[1, 0, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0]],
            "dense": np.outer([1, 2, 3, 1], [3, -1, 2]),
        }.items()
    ),
    along_two_directions(
        "svdvals beside repeated values",
        "svdvals",
        lambda a: linalg.svdvals(a)[0] ** 2,
        lambda a: top_eigenpair(a.T @ a)[0],
        [[2, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]],
    ),
    case(
        "matrix_exp",
        linalg.matrix_exp,
        exponential,
        lambda f: [
            [[0.0, 0.0], [0.0, 0.0]],
            [[f.tiny, 1.0], [0.0, 0.0]],
            [[-30.0, 1.0], [2.0, 1.0]],
        ],
    ),
]
