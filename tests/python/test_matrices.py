"""The forms of the shape and matrix ops that only Python has."""

import pytest

import retape as rt


@pytest.mark.parametrize(
    "dims", [1, rt.tensor([1]), ([1], [0]), [(-1,), (0,)], (1, 0), rt.tensor([[1], [0]])]
)
def test_tensordot_takes_its_dims_in_every_form(dims):
    a, b = rt.arange(6).view(2, 3), rt.arange(12).view(3, 4)
    assert rt.tensordot(a, b, dims).equal(a @ b)


def test_tensordot_refuses_other_dims():
    for dims in ([[0]], "01", ([0.5], [0]), rt.zeros(2, 1)):
        with pytest.raises(TypeError):
            rt.tensordot(rt.eye(2), rt.eye(2), dims)


def test_atleast_gives_a_tuple_for_anything_but_one_tensor():
    x = rt.ones(2)
    assert rt.atleast_1d(x) is x
    assert rt.atleast_2d() == ()
    assert [y.shape for y in rt.atleast_2d([x])] == [(1, 2)]
    assert [y.shape for y in rt.atleast_3d(x, x[0])] == [(1, 2, 1), (1, 1, 1)]


def test_the_tol_of_matrix_rank_is_absolute_and_replaces_the_default():
    a = rt.tensor([4, 1, 1e-9]).diag()
    assert [rt.linalg.matrix_rank(a, tol).item() for tol in (0, 0.5, rt.tensor(2.0))] == [3, 2, 1]


@pytest.mark.parametrize("function", [rt.linalg.lu, rt.linalg.lu_factor])
def test_elimination_without_pivoting_is_refused(function):
    with pytest.raises(ValueError, match="without pivoting"):
        function(rt.eye(2), pivot=False)
