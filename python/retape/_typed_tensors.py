"""FloatTensor and its kin: constructors that also serve in isinstance and Tensor.type."""

from typing import Any, ClassVar

from retape import _C, _types


def construct(dtype: _types.dtype, device: _types.DeviceLike | None, *args: Any) -> _C.Tensor:
    """Integers or a Size give a shape whose elements are not set; anything else gives the data."""
    if len(args) == 1 and hasattr(args[0], "__len__") and not isinstance(args[0], _types.Size):
        return _C.as_tensor(args[0], dtype, device)
    return _C.empty(*(args or (0,)), dtype=dtype, device=device)


class TensorType(type):
    dtype: _types.dtype

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _C.Tensor) and instance.is_cpu and instance.dtype is cls.dtype


class _TypedTensor(metaclass=TensorType):
    dtype: ClassVar[_types.dtype]

    def __init_subclass__(cls, dtype: _types.dtype) -> None:
        cls.dtype = dtype
        cls.__module__ = "retape"

    def __new__(cls, *args: Any) -> _C.Tensor:  # type: ignore[misc]
        return construct(cls.dtype, "cpu", *args)


class BoolTensor(_TypedTensor, dtype=_types.bool_): ...


class ByteTensor(_TypedTensor, dtype=_types.uint8): ...


class CharTensor(_TypedTensor, dtype=_types.int8): ...


class ShortTensor(_TypedTensor, dtype=_types.int16): ...


class IntTensor(_TypedTensor, dtype=_types.int32): ...


class LongTensor(_TypedTensor, dtype=_types.int64): ...


class HalfTensor(_TypedTensor, dtype=_types.float16): ...


class BFloat16Tensor(_TypedTensor, dtype=_types.bfloat16): ...


class FloatTensor(_TypedTensor, dtype=_types.float32): ...


class DoubleTensor(_TypedTensor, dtype=_types.float64): ...
