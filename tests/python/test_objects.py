"""Tensors and the values around them as Python objects."""

import copy
import io
import operator
import pickle

import numpy as np
import pytest

import retape as rt
from retape._types import DTYPES


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([True], rt.bool),
        ([True, 2], rt.int64),
        ((1, 2.5), rt.float32),
        ([1, 2j], rt.complex64),
        ([[], []], rt.float32),
        (range(3), rt.int64),
        (np.int16(3), rt.int16),
        ([np.float64(0.1), 1], rt.float64),
        ([np.ones(2), np.zeros(2)], rt.float64),
        ([rt.tensor(1, dtype=rt.int8), rt.tensor(2, dtype=rt.int32)], rt.int32),
    ],
)
def test_data_gives_the_dtype(data, dtype):
    tensor = rt.tensor(data)
    assert tensor.dtype is dtype
    assert tensor.tolist() == np.array(data).tolist()


def test_extreme_data():
    assert rt.tensor([2**70], dtype=rt.float64).item() == 2.0**70
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nest more than 64 deep"):
        rt.tensor(endless)


def test_tensor_copies_and_as_tensor_shares():
    x = rt.ones(2, requires_grad=True)
    assert rt.as_tensor(x) is x and rt.as_tensor(x, rt.float64).grad_fn
    assert rt.tensor(x).data_ptr() != x.data_ptr() and not rt.tensor(x).requires_grad
    assert x.new_tensor([1]).dtype is rt.float32


def test_a_tensor_as_a_number():
    assert (int(rt.tensor([2.7])), float(rt.tensor(2)), complex(rt.tensor(1j))) == (2, 2.0, 1j)
    assert [type(rt.tensor(n).item()) for n in (True, 1, 1.0, 1j)] == [bool, int, float, complex]
    assert "abc"[rt.tensor(1)] == "b"
    assert rt.tensor([0.5]) and not rt.tensor(0)
    assert f"{rt.tensor(0.5):.2f} {rt.tensor(3)} {rt.tensor([3])}" == "0.50 3 tensor([3])"
    with pytest.raises(RuntimeError, match="ambiguous"):
        bool(rt.ones(2))
    with pytest.raises(TypeError):
        operator.index(rt.tensor(1.0))


def test_a_tensor_as_a_container():
    x = rt.arange(4).view(2, 2)
    assert len(x) == 2 and [row.tolist() for row in x] == [[0, 1], [2, 3]]
    assert 3 in x and 4 not in x
    assert reversed(x).tolist() == [[2, 3], [0, 1]]
    for use in (len, iter, lambda t: operator.delitem(t, 0)):
        with pytest.raises(TypeError):
            use(rt.tensor(1))


def test_tensors_hash_by_identity_and_take_attributes():
    a, b = rt.ones(2), rt.ones(2)
    assert {a: "a", b: "b"}[b] == "b"
    a.note = "kept"
    assert a.add_(1).note == "kept" and not hasattr(a + 1, "note")
    assert rt.is_tensor(a) and not rt.is_tensor([1])


def test_typed_constructors():
    assert rt.Tensor(2, 3).shape == rt.FloatTensor(rt.Size([2, 3])).shape == (2, 3)
    assert rt.Tensor((2, 3)).tolist() == [2.0, 3.0] and rt.Tensor().shape == (0,)
    x = rt.LongTensor([1, 2])
    assert x.type() == "retape.LongTensor" and type(x) is rt.Tensor
    assert isinstance(x, rt.LongTensor) and not isinstance(x, rt.FloatTensor)
    for target in (rt.HalfTensor, rt.half, "retape.HalfTensor", "torch.HalfTensor"):
        assert x.type(target).dtype is rt.float16
    with pytest.raises(ValueError, match="no tensor type"):
        x.type("retape.QuadTensor")


def test_casts():
    names = "bool byte char short int long half bfloat16 float double cfloat cdouble".split()
    assert tuple(getattr(rt.ones(1), name)().dtype for name in names) == DTYPES
    assert rt.ones(1).to(rt.arange(1)).dtype is rt.ones(1).to("cpu", rt.long).dtype is rt.int64


def test_size():
    size = rt.zeros(2, 3, 4).shape
    assert (size[-1], size.numel(), repr(size[1:])) == (4, 24, "retape.Size([3, 4])")
    assert {type(result) for result in (size + (1,), (1,) + size, size * 2)} == {rt.Size}
    assert hash(size) == hash((2, 3, 4))
    with pytest.raises(TypeError):
        rt.Size([1.5])


def test_device():
    assert rt.device("cuda", 1) == rt.device("cuda:1") == rt.device(1) != rt.device("cuda")
    assert repr(rt.device(1)) == "device(type='cuda', index=1)"
    assert rt.ones(1, device=rt.device("cpu")).device == rt.device("cpu")
    assert rt.cuda.is_available() == (rt.cuda.device_count() > 0)
    for name in ("gpu", "cuda:", "cuda:-1"):
        with pytest.raises(RuntimeError):
            rt.device(name)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dtypes_describe_their_tensors(dtype):
    x = rt.ones(1, dtype=dtype)
    assert x.dtype is dtype is getattr(rt, str(dtype).removeprefix("retape."))
    assert (dtype.itemsize, dtype.is_floating_point, dtype.is_complex) == (
        x.element_size(),
        x.is_floating_point(),
        x.is_complex(),
    )


def test_limits_agree_with_numpys():
    for name in ("float16", "float32", "float64", "complex64"):
        ours, theirs = rt.finfo(getattr(rt, name)), np.finfo(name)
        for field in ("bits", "eps", "max", "min", "tiny"):
            assert getattr(ours, field) == float(getattr(theirs, field))
    for name in ("uint8", "int8", "int16", "int32", "int64"):
        ours, theirs = rt.iinfo(getattr(rt, name)), np.iinfo(name)
        assert (ours.min, ours.max) == (theirs.min, theirs.max)
    assert rt.finfo(rt.bfloat16).eps == 2**-7
    with pytest.raises(TypeError):
        rt.finfo(rt.int8)


def test_the_default_dtype():
    rt.set_default_dtype(rt.float64)
    try:
        assert rt.tensor(1.0).dtype is rt.Tensor(1).dtype is rt.get_default_dtype() is rt.float64
    finally:
        rt.set_default_dtype(rt.float32)


def test_generators_repeat_from_a_seed_or_a_state():
    generator = rt.Generator().manual_seed(-1)
    assert generator.initial_seed() == 2**64 - 1
    first = rt.rand(3, generator=generator)
    state, twin = generator.get_state(), copy.deepcopy(generator)
    second = rt.rand(3, generator=generator)
    assert not first.equal(second)
    assert rt.rand(3, generator=generator.set_state(state)).equal(second)
    assert rt.rand(3, generator=twin).equal(second)
    assert rt.manual_seed(-1) is rt.default_generator and rt.rand(3).equal(first)
    rt.seed()
    rt.set_rng_state(state)
    assert rt.rand(3).equal(second)
    with pytest.raises(RuntimeError, match="16 bytes"):
        generator.set_state(state[1:])
    with pytest.raises(ValueError, match="64 bits"):
        rt.manual_seed(2**64)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pickling_keeps_values_and_the_order_of_dims(dtype):
    x = rt.arange(24).view(2, 3, 4).to(dtype)
    for tensor in (x.permute(2, 0, 1), x[0, 0, 1], x[:0], x[:, 1:, ::2]):
        back = pickle.loads(pickle.dumps(tensor))
        assert back.dtype is dtype and back.equal(tensor)
    assert pickle.loads(pickle.dumps(x.permute(2, 0, 1))).stride() == (1, 12, 4)


class Tagged(rt.Tensor):
    pass


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_class_attributes_and_requires_grad(clone):
    x = Tagged([1, 2]).requires_grad_()
    x.tag = [1]
    y = clone(x)
    assert (type(y), y.tag, y.requires_grad, y.tolist()) == (Tagged, [1], True, [1, 2])
    assert (y.data_ptr() == x.data_ptr()) == (clone is copy.copy)
    for value in (rt.bool, rt.channels_last, rt.device("cuda:1"), x.shape):
        assert clone(value) == value and type(clone(value)) is type(value)


def test_deepcopy_takes_the_gradient_and_only_leaves():
    x = rt.ones(2, requires_grad=True)
    (x * 3).sum().backward()
    first, second = copy.deepcopy([x, x])
    assert first is second and first.grad is not x.grad and first.grad.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="only a leaf"):
        copy.deepcopy(x * 2)


@pytest.fixture(params=[copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def duplicate(request):
    return request.param


@pytest.mark.parametrize("order", [1, -1])
def test_copies_of_views_share_memory_as_the_views_did(duplicate, order):
    def views():
        z = rt.complex(rt.arange(12.0), rt.ones(12)).view(3, 4)
        return [
            z,
            z.T,
            z[1],
            z[2, 1:],
            z[:, ::2].imag,
            z[0].expand(2, 4),
            z.view(-1).unfold(0, 3, 1),
        ]

    for first in range(3):
        originals, expected = views()[first:][::order], views()[first:][::order]
        copies = duplicate(originals)
        for tensors in copies, expected:
            tensors[::order][2 - first].mul_(10 + 1j)
        assert [x.tolist() for x in copies] == [x.tolist() for x in expected]
        assert [x.tolist() for x in originals] == [x.tolist() for x in views()[first:][::order]]


def test_copies_of_separate_rows_hold_only_those_rows(duplicate):
    table = rt.arange(4000.0).view(1000, 4)
    rows = duplicate([table[5], table[2], table[3]])
    assert [row[0] for row in rows] == [20, 8, 12]
    assert [row._storage_as(rt.float32).numel() for row in rows] == [4, 4, 4]
    assert len(pickle.dumps([table[5], table[5, 1:]])) < 1000


def test_a_copied_module_has_its_views_and_no_gradients(duplicate):
    layer = rt.nn.Linear(2, 2)
    layer.register_buffer("diagonal", layer.weight.detach().diagonal())
    layer(rt.ones(2)).sum().backward()
    twin = duplicate(layer)
    assert twin.weight.grad is None
    twin(rt.ones(2)).sum().backward()
    assert twin.weight.grad.tolist() == layer.weight.grad.tolist() == [[1, 1], [1, 1]]
    rt.nn.init.constant_(twin.weight, 5)
    assert twin.diagonal.tolist() == [5, 5] and layer.diagonal.max() < 1


def test_one_pickler_keeps_snapshots_apart():
    x, file = rt.zeros(2), io.BytesIO()
    pickler = pickle.Pickler(file)
    for _ in range(2):
        pickler.dump(x.add_(1).detach())
    unpickler = pickle.Unpickler(io.BytesIO(file.getvalue()))
    assert [y.tolist() for y in (unpickler.load(), unpickler.load())] == [[1, 1], [2, 2]]


def test_a_subclass_cannot_define_what_ops_would_ignore():
    with pytest.raises(TypeError, match="__torch_function__"):
        type("Logged", (rt.Tensor,), {"__torch_function__": lambda *_: None})


@pytest.mark.parametrize("has_card", [False, True])
def test_seeding_the_cards_seeds_their_generator(monkeypatch, has_card):
    monkeypatch.setattr(rt.cuda, "is_available", lambda: has_card)
    rt.manual_seed(1)
    rt.cuda.manual_seed_all(2)
    assert rt.initial_seed() == (2 if has_card else 1)


def test_set_printoptions():
    try:
        rt.set_printoptions(precision=8, threshold=float("inf"))
        assert repr(rt.tensor([0.25])) == "tensor([0.25000000])"
        assert "..." not in repr(rt.arange(2000))
    finally:
        rt.set_printoptions(profile="default")
    assert repr(rt.tensor([0.25])) == "tensor([0.2500])"
