"""Block matrices, products over chosen dims, the LU factors and general eigenvalues."""

import numpy as np
from mpmath import mp

import retape
from retape import linalg

from . import cases_linalg as base
from .cases_linalg import DEFINITE, REGULAR, array, case, inverse, scaled, symmetric, triangle
from .cases_movement import moves
from .cases_products import product, with_first

SKEWED = [[1.0, 2.0], [0.5, -1.5]]


def only(point):
    return lambda _: [point]


def lower_and_upper(m):
    """For a matrix whose second row has the larger first element."""
    (c, d), (a, b) = m
    return [[1, 0], [c / a, 1]], [[a, b], [0, d - c * b / a]]


def packed(m):
    lower, upper = lower_and_upper(m)
    return [upper[0], [lower[1][0], upper[1][1]]]


def swap_of_two(x):
    return retape.tensor([2, 2], dtype=retape.int32, device=x.device)


def from_factors(m):
    (a, b), (c, d) = m
    return (array([[1, 0], [c, 1]]) @ array([[a, b], [0, d]]))[::-1]


def larger_eigenvalue(m):
    (a, b), (c, d) = m
    return (a + d) / 2 + mp.sqrt(((a - d) / 2) ** 2 + b * c)


def larger_eigenpair(a):
    values, vectors = linalg.eig(a)
    place = values.real.argmax()
    return values[place].real, (vectors[:, place] * vectors[0, place].conj()).real


def true_larger_eigenpair(m):
    value = larger_eigenvalue(m)
    vector = array([m[0][1], value - m[0][0]])
    return value, vector * vector[0] / (vector @ vector)


CASES = [
    moves(
        "atleast_1d atleast_2d atleast_3d",
        lambda x: retape.atleast_3d(retape.atleast_2d(retape.atleast_1d(x[1, 0]))),
        lambda x: x[1, 0],
    ),
    moves(
        "column_stack dstack",
        lambda x: (retape.column_stack([x[1], x]), retape.dstack([x, x.T])),
        lambda x: (np.column_stack([x[1], x]), np.dstack([x, x.T])),
    ),
    moves("tensor_split", lambda x: x.flatten().tensor_split(3)[1], lambda x: x[1, 0]),
    moves(
        "fliplr flipud rot90",
        lambda x: (x.fliplr(), x.flipud(), x.rot90()),
        lambda x: (np.fliplr(x), np.flipud(x), np.rot90(x)),
    ),
    moves(
        "block_diag diagflat",
        lambda x: (retape.block_diag(x[1], x[0, 1]), x[1:].diagflat()),
        lambda x: ([*x[1], 0, 0, 0, x[0, 1]], np.diag(x[1])),
    ),
    moves(
        "cartesian_prod",
        lambda x: retape.cartesian_prod(x[0], x[1]),
        lambda x: [[a, b] for a in x[0] for b in x[1]],
    ),
    product("vdot", retape.vdot),
    product("vecdot", linalg.vecdot),
    product("inner", retape.inner),
    product("tensordot", lambda a, b: retape.tensordot(a, b, 1)),
    product("multi_dot", lambda a, b: linalg.multi_dot([a, b])),
    product("addmv", lambda a, b: a[0].addmv(a[None], b, beta=0.5, alpha=2), with_first),
    case("logdet", retape.logdet, lambda a: mp.log(base.det(a)), scaled(REGULAR)),
    case(
        "matrix_power",
        lambda a: (a.matrix_power(3), a.matrix_power(-2)),
        lambda a: (array(a) @ array(a) @ array(a), inverse(a) @ inverse(a)),
        only(REGULAR),
    ),
    case(
        "cond",
        linalg.cond,
        lambda a: base.singular_values(a)[0] / base.singular_values(a)[1],
        only(REGULAR),
    ),
    case(
        "cholesky_ex", lambda x: linalg.cholesky_ex(symmetric(x)).L, base.cholesky, scaled(DEFINITE)
    ),
    case(
        "cholesky_inverse",
        lambda x: symmetric(x).cholesky_inverse(),
        lambda x: inverse(triangle(x) @ triangle(x).T),
        only(DEFINITE),
    ),
    case(
        "triangular_solve",
        lambda x, b: b[:, None].triangular_solve(symmetric(x), transpose=True).solution,
        lambda x, b: inverse(triangle(x)) @ b,
        only((DEFINITE, [0.5, 1.5])),
    ),
    case(
        "lu_factor",
        lambda a: linalg.lu_factor(a).LU,
        packed,
        scaled(REGULAR),
        misses=[base.SECOND_OVERFLOWS],
    ),
    case("lu", lambda a: linalg.lu(a)[1:], lower_and_upper, only(REGULAR), "lu lu_unpack"),
    case(
        "lu_solve",
        lambda a, b: linalg.lu_solve(a, swap_of_two(a), b[:, None]),
        lambda a, b: inverse(from_factors(a)) @ b,
        only((SKEWED, [0.5, 1.5])),
    ),
    case("eigvals", lambda a: linalg.eigvals(a).real.max(), larger_eigenvalue, scaled(SKEWED)),
    case("eig", larger_eigenpair, true_larger_eigenpair, only(SKEWED)),
]
