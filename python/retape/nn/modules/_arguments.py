"""What the layers' constructors share."""

from collections.abc import Sequence
from typing import TypeAlias

from retape import _C, _types
from retape.nn.parameter import Parameter

Device: TypeAlias = _types.DeviceLike | None
DType: TypeAlias = _types.DTypeLike | None
Sizes: TypeAlias = int | Sequence[int]


def sizes_for(dims: int, sizes: Sizes) -> tuple[int, ...]:
    """A lone size stands for all dims."""
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * dims


def parameter(shape: Sizes, device: Device, dtype: DType) -> Parameter:
    """Its elements are not set."""
    return Parameter(_C.empty(sizes_for(1, shape), device=device, dtype=dtype))


def parameter_if(wanted: bool, shape: Sizes, device: Device, dtype: DType) -> Parameter | None:
    return parameter(shape, device, dtype) if wanted else None
