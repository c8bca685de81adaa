"""How arguments reach the ops, and how results and errors come back."""

import operator
import pickle

import numpy as np
import pytest

import retape as rt
import retape.nn.functional as F


@pytest.fixture
def x():
    return rt.arange(6.0).view(2, 3)


def test_sizes_come_loose_or_in_a_sequence(x):
    for sizes in [(2, 3), ((2, 3),), ([2, 3],), (x.shape,), (np.int32(2), rt.tensor(3))]:
        assert rt.zeros(*sizes).shape == x.new_ones(*sizes).shape == (2, 3)
    assert rt.zeros(size=(2,)).shape == (2,)
    assert rt.zeros(()).shape == ()
    assert x.view(size=[3, 2]).shape == x.permute(1, 0).shape == (3, 2)
    assert rt.einsum("ij,ij", x, x) == rt.einsum("ij,ij", [x, x]) == 55


def test_dims_are_an_integer_a_sequence_or_none(x):
    assert x.sum() == x.sum(None) == x.sum((0, 1)) == x.sum(dim=[1, 0]) == 15
    assert (
        x.sum(1, True).tolist() == rt.sum(input=x, axis=-1, keepdims=True).tolist() == [[3], [12]]
    )
    assert x.any(keepdim=True).tolist() == [[True]]
    assert x.all(()).shape == (2, 3)
    assert x.sum(**{"".join(["d", "im"]): 0}).tolist() == [3, 5, 7]


def test_numbers_may_be_numpy_scalars_or_0d_tensors(x):
    assert rt.arange(np.int8(1), rt.tensor(3)).tolist() == [1, 2]
    assert x.add(1, alpha=np.float32(2))[0, 0] == 2
    assert (x * np.float64(2)).dtype == (np.float64(2) * x).dtype == rt.float32
    assert x.sum(0, np.True_).shape == (1, 3)
    with pytest.raises(TypeError, match="fill_value"):
        rt.full((2,), rt.tensor(1.0, requires_grad=True))
    with pytest.raises(ValueError, match="does not fit"):
        x + 2**64


def test_overloads(x):
    assert x.var(False) == x.var(unbiased=False) == x.var(correction=0) == pytest.approx(35 / 12)
    assert x.var(1, False, True).shape == (2, 1)
    assert x.max(rt.tensor(1)).tolist() == [[1, 1, 2], [3, 4, 5]]
    assert x.norm(1) == 15 and x.norm("fro") == x.norm()
    assert [part.tolist() for part in x[0].nonzero(as_tuple=True)] == [[1, 2]]
    assert x[0].nonzero().tolist() == [[1], [2]]
    assert [len(part[0]) for part in x.split([1, 2], 1) + x.split(2, dim=1)] == [1, 2, 2, 1]
    assert rt.randint(5, 6, (1,)) == 5 and rt.randint(1, (1,)) == 0
    assert x.scatter(1, rt.tensor([[0]]), value=9)[0, 0] == 9
    values, counts = rt.tensor([2, 1, 2]).unique(return_counts=True)
    assert (values.tolist(), counts.tolist()) == ([1, 2], [1, 2])
    assert rt.tensor([2, 1, 2]).unique().tolist() == [1, 2]


def test_options_by_name():
    n = rt.tensor([-7, 7])
    assert n.div(2, rounding_mode="floor").tolist() == [-4, 3]
    assert n.div(2, rounding_mode="trunc").tolist() == [-3, 3]
    assert rt.searchsorted(n, 7, side="right") == 2
    assert n.scatter(0, rt.tensor([0]), 2, reduce="multiply").tolist() == [-14, 7]
    assert rt.meshgrid(n, n[:1], indexing="xy")[0].shape == (1, 2)
    assert rt.empty(1, 2, 3, 4, memory_format=rt.channels_last).stride() == (24, 1, 8, 2)
    assert rt.zeros(1, dtype=float, layout=rt.strided, pin_memory=False).dtype is rt.float64
    with pytest.raises(ValueError, match="rounding_mode must be 'trunc' or 'floor', got 'up'"):
        n.div(2, rounding_mode="up")


def test_named_results(x):
    result = x.max(1)
    assert isinstance(result, rt.return_types.max) and isinstance(result, tuple)
    assert result.values is result[0] and result.indices.tolist() == [2, 2]
    assert pickle.loads(pickle.dumps(x.topk(1))).values.tolist() == [[2], [5]]


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow and or xor".split())
def test_operators_agree_with_pythons(name):
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    t = rt.tensor(6, dtype=rt.float64 if name == "truediv" else rt.int64)
    assert plain(t, 3).item() == plain(t, rt.tensor(3)).item() == plain(6, 3)
    assert plain(9, t).item() == plain(9, 6)
    assert in_place(t, 3) is t and t.item() == plain(6, 3)


@pytest.mark.parametrize("name", "eq ne lt le gt ge".split())
def test_comparisons_agree_with_pythons(name):
    compare = getattr(operator, name)
    assert compare(rt.arange(3), 1).tolist() == [compare(n, 1) for n in range(3)]
    assert compare(1, rt.arange(3)).tolist() == [compare(1, n) for n in range(3)]


def test_other_operators(x):
    n = rt.tensor([-2])
    assert [(-n).item(), (+n).item(), abs(n).item(), (~n).item()] == [2, -2, 2, 1]
    assert (x @ x.T).tolist() == [[5, 14], [14, 50]]
    assert operator.eq(x, None) is False and operator.ne(x, "a") is True

    class Other:
        def __radd__(self, tensor):
            return "mine"

    assert x + Other() == "mine"


def test_an_op_that_returns_its_operand_returns_the_same_object(x):
    same = [x.add_(1), x.t_().t_(), x.requires_grad_(False), x.float(), x.contiguous(), x.to("cpu")]
    assert all(result is x for result in same)
    assert F.relu(x, inplace=True) is x and F.relu(x) is not x
    assert x.to(copy=True).data_ptr() != x.data_ptr()


def test_network_ops():
    image = rt.arange(16.0).view(1, 1, 4, 4)
    assert F.conv2d(image, rt.ones(1, 1, 2, 2), stride=(2, 3)).flatten().tolist() == [10, 42]
    assert F.max_pool2d(image, 2).flatten().tolist() == [5, 7, 13, 15]
    losses = F.cross_entropy(rt.zeros(2, 4), rt.tensor([1, 3]), ignore_index=3, reduction="none")
    assert losses.tolist() == pytest.approx([np.log(4), 0])


@pytest.mark.parametrize(
    "name", ["relu6", "leaky_relu", "elu", "selu", "silu", "mish", "hardtanh", "hardswish"]
)
def test_inplace_flag_writes_to_the_input(name):
    x = rt.tensor([-2.0, 0.5, 7.0])
    expected = getattr(F, name)(x).tolist()
    assert x.tolist() == [-2, 0.5, 7] != expected
    assert getattr(F, name)(x, inplace=True) is x
    assert x.tolist() == expected


@pytest.mark.parametrize(
    ("call", "builtin", "message"),
    [
        (lambda x: x @ x, RuntimeError, "inner sizes differ"),
        (lambda x: x.view(4), RuntimeError, "view"),
        (lambda x: x.sum(2), IndexError, "dim 2 is out of range"),
        (lambda x: ~x, TypeError, "bitwise_not"),
        (lambda x: x.backward(), RuntimeError, "no history"),
        (lambda x: x.to("gpu"), RuntimeError, "gpu"),
        (lambda x: rt.empty(2**58), MemoryError, "bytes"),
        (lambda x: rt.tensor([[1], [2, 3]]), ValueError, "ragged"),
        (lambda x: rt.tensor([None]), TypeError, "NoneType"),
    ],
)
def test_the_librarys_errors_are_pythons_usual_ones(x, call, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        call(x)
    assert isinstance(caught.value, rt.errors.Error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.unsqueeze(), "missing the argument 'dim'"),
        (lambda x: x.unsqueeze(0, 1), "at most 2 positional"),
        (lambda x: x.unsqueeze(0, dim=0), "two values for the argument 'dim'"),
        (lambda x: x.unsqueeze(True), "'dim' must be Int, not bool"),
        (lambda x: x.sum(dims=0), "unexpected keyword 'dims'"),
        (lambda x: x.sum(0, 1), "'keepdim' must be bool, not int"),
        (lambda x: rt.zeros(2, 3.0), "not tuple of int and float"),
        (lambda x: rt.zeros(2, pin_memory=True), "unexpected keyword 'pin_memory'"),
        (lambda x: x.sin(out=x), "take no out="),
        (lambda x: rt.randint(3, 5), "fit none of these"),
        (lambda x: rt.cat([x, None]), "list of .*Tensor and NoneType"),
        (lambda x: x + "a", "unsupported operand"),
        (lambda x: rt.Tensor.__new__(rt.Tensor).sum(), "__init__ has not run"),
        (lambda x: x.__init__(2), "needs a new Tensor"),
        (lambda x: rt.Generator.get_state(x), "expected a Generator"),
    ],
)
def test_calls_that_do_not_fit_say_why(x, call, message):
    with pytest.raises(TypeError, match=message):
        call(x)


def test_functions_describe_and_pickle_themselves():
    assert rt.cat.__name__ == "cat" and rt.Tensor.t_.__qualname__ == "Tensor.t_"
    assert rt.cat.__doc__ == "cat(tensors: Sequence[Tensor], dim: Int = 0) -> Tensor"
    for function in (rt.relu, F.relu, rt.Tensor.relu, rt.clip):
        assert pickle.loads(pickle.dumps(function)) is function
