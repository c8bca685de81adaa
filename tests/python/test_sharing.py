"""Memory shared with NumPy, directly and through DLPack."""

import numpy as np
import pytest

import retape as rt

NAMES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128".split()
IMPORTS = [rt.from_numpy, rt.as_tensor, rt.from_dlpack]
EXPORTS = [rt.Tensor.numpy, np.asarray, np.from_dlpack]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", IMPORTS)
def test_an_array_comes_in_with_its_strides(share, name):
    array = np.zeros((3, 4), name)[1:, ::2].T
    tensor = share(array)
    assert (tensor.dtype, tensor.shape, tensor.stride()) == (getattr(rt, name), (2, 2), (2, 4))
    array[0, 1] = 1
    tensor[1, 1] = 1
    assert tensor.tolist() == array.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", EXPORTS)
def test_a_tensor_goes_out_with_its_strides(share, name):
    tensor = rt.zeros(3, 4, dtype=getattr(rt, name))[1:, ::2].T
    array = share(tensor)
    assert array.dtype == name and array.strides == (2 * array.itemsize, 4 * array.itemsize)
    array[0, 1] = 1
    tensor[1, 1] = 1
    assert tensor.tolist() == array.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_0d_and_empty(shape):
    for share in IMPORTS:
        assert share(np.ones(shape)).equal(rt.ones(shape, dtype=rt.float64))
    for share in EXPORTS:
        np.testing.assert_array_equal(share(rt.ones(shape)), np.ones(shape, "f"), strict=True)


@pytest.mark.parametrize("share", IMPORTS)
def test_a_read_only_array_is_shared_but_never_written(share):
    array = np.frombuffer(b"\1\2", np.uint8)
    tensor = share(array)
    assert tensor.data_ptr() == array.ctypes.data
    with pytest.raises(ValueError, match="read-only"):
        tensor[1:].zero_()
    assert not any(export(tensor).flags.writeable for export in EXPORTS)
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()
    assert rt.tensor(array).add_(1).tolist() == [2, 3] and array.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.arange(3.0)[::-1], "negative stride"),
        (np.arange(3, dtype=np.dtype("i4").newbyteorder()), "byte order"),
        (np.arange(9, dtype=np.uint8)[1:].view(np.int32), "not aligned"),
        (np.array([(1, 2), (3, 4)], "f4,u1")["f0"], "whole number of elements"),
    ],
)
def test_what_cannot_be_shared_is_refused_or_copied(array, reason):
    with pytest.raises(ValueError, match=reason):
        rt.from_numpy(array)
    assert rt.as_tensor(array).tolist() == rt.tensor(array).tolist() == array.tolist()


@pytest.mark.parametrize("name", ["uint32", "object", "U3", "datetime64[s]", "longdouble"])
def test_other_dtypes_are_refused(name):
    for convert in (rt.from_numpy, rt.tensor):
        with pytest.raises(TypeError, match="astype"):
            convert(np.zeros(2, name))


@pytest.mark.parametrize(
    "make", [rt.tensor, rt.as_tensor, lambda a, dtype: rt.tensor([a], dtype=dtype)[0]]
)
@pytest.mark.parametrize("name", ["uint16", ">u2", "uint32", "uint64"])
def test_unsigned_arrays_convert_to_a_dtype_that_is_asked_for(make, name):
    array = np.array([np.iinfo(name).max, 7, 0], name)[::-1]
    for wanted in "float32", "float64", "complex128", "bool":
        assert make(array, dtype=getattr(rt, wanted)).tolist() == array.astype(wanted).tolist()
    if name == "uint64":
        with pytest.raises(ValueError, match="beyond int64"):
            make(array, dtype=rt.int64)
        array = array // 2
    assert make(array, dtype=rt.int64).tolist() == array.tolist()


def test_what_numpy_cannot_hold_is_refused():
    with pytest.raises(TypeError, match="bfloat16"):
        rt.ones(1).bfloat16().numpy()
    x = rt.ones(1, requires_grad=True)
    with pytest.raises(RuntimeError, match="detach"):
        x.numpy()
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x)
    assert x.numpy(force=True).tolist() == [1]


def test_numpy_copies_when_asked():
    x = rt.ones(2)
    for array in (np.array(x), np.asarray(x, dtype=int), np.from_dlpack(x, copy=True)):
        array[0] = 5
    assert x.tolist() == [1, 1]
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, dtype=int, copy=False)


def test_arrays_in_arithmetic():
    x, array = rt.ones(2), np.arange(2.0)
    for result in (x + array, array + x, np.add(array, x)):
        assert isinstance(result, rt.Tensor) and result.tolist() == [1, 2]


def test_a_capsule_is_used_once():
    x = rt.arange(3).bfloat16()
    for capsule in (rt.to_dlpack(x), x.__dlpack__(max_version=(1, 0))):
        assert rt.from_dlpack(capsule).data_ptr() == x.data_ptr()
        with pytest.raises(ValueError, match="used already"):
            rt.from_dlpack(capsule)
    with pytest.raises(TypeError, match="list"):
        rt.from_dlpack([1])


def test_dlpack_options():
    array = np.arange(3.0)[::-1]
    with pytest.raises(ValueError, match="negative stride"):
        rt.from_dlpack(array)
    assert rt.from_dlpack(array, copy=True).tolist() == [2, 1, 0]
    x = rt.ones(1)
    assert x.__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=1)

    class OldProducer:
        def __dlpack__(self, stream=None):
            return x.__dlpack__()

    assert rt.from_dlpack(OldProducer()).data_ptr() == x.data_ptr()
    assert rt.from_dlpack(OldProducer(), copy=True).data_ptr() != x.data_ptr()


@pytest.mark.parametrize("share", [*IMPORTS, rt.tensor])
def test_any_byte_but_zero_is_true(share):
    mask = share(np.array([0, 255, 2, 0, 1], np.uint8).view(bool))
    truth = rt.tensor([False, True, True, False, True])
    assert mask.tolist() == truth.tolist() and repr(mask) == repr(truth)
    assert (int(mask[1]), mask.sum().item()) == (1, 3)
    assert mask.float().tolist() == [0, 1, 1, 0, 1]
    assert mask.eq(True).tolist() == truth.tolist()
    assert mask.unique().tolist() == [False, True]
    assert rt.arange(5)[mask].tolist() == [1, 2, 4]


def test_a_mask_that_numpy_fills_with_255_later_selects_its_pixels():
    pixels = np.zeros((40, 30), np.uint8)
    mask = rt.from_numpy(pixels.view(bool))
    pixels[5:20, 3:25:2] = 255
    assert mask.nonzero().tolist() == np.argwhere(pixels).tolist()
    assert rt.arange(1200).view(40, 30)[mask].tolist() == np.flatnonzero(pixels).tolist()
