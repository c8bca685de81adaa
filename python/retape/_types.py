"""The small values that describe tensors. The extension module takes and returns these."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, final, overload

if TYPE_CHECKING:
    from retape._C import Tensor

from retape import errors


class _Constant:
    """One of a fixed set of objects, which copying and pickling keep the same object."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"retape.{self._name}"

    def __reduce__(self) -> str:
        return self._name


@final
class dtype(_Constant):
    """An element type."""

    __module__ = "retape"
    __slots__ = ("_kind", "itemsize")

    def __init__(self, name: str, kind: Literal["b", "u", "i", "f", "c"], itemsize: int) -> None:
        super().__init__(name)
        self._kind = kind
        self.itemsize = itemsize

    @property
    def is_floating_point(self) -> bool:
        return self._kind == "f"

    @property
    def is_complex(self) -> bool:
        return self._kind == "c"

    @property
    def is_signed(self) -> bool:
        return self._kind not in "bu"

    def to_real(self) -> dtype:
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> dtype:
        return complex128 if self.to_real() is float64 else complex64


# In the order of the C++ enum.
DTYPES = (
    bool_ := dtype("bool", "b", 1),
    uint8 := dtype("uint8", "u", 1),
    int8 := dtype("int8", "i", 1),
    int16 := dtype("int16", "i", 2),
    int32 := dtype("int32", "i", 4),
    int64 := dtype("int64", "i", 8),
    float16 := dtype("float16", "f", 2),
    bfloat16 := dtype("bfloat16", "f", 2),
    float32 := dtype("float32", "f", 4),
    float64 := dtype("float64", "f", 8),
    complex64 := dtype("complex64", "c", 8),
    complex128 := dtype("complex128", "c", 16),
)


@final
class memory_format(_Constant):
    """The order in which a tensor's dims are stored."""

    __module__ = "retape"
    __slots__ = ()


contiguous_format = memory_format("contiguous_format")
channels_last = memory_format("channels_last")
preserve_format = memory_format("preserve_format")


@final
class layout(_Constant):
    """Every tensor is strided."""

    __module__ = "retape"
    __slots__ = ()


strided = layout("strided")


@final
class device:
    """Where a tensor's elements live: device("cpu"), device("cuda:1") or device("cuda", 1)."""

    __module__ = "retape"
    __slots__ = ("_name",)

    def __init__(self, type: DeviceLike, index: int | None = None) -> None:
        if isinstance(type, bool) or not isinstance(type, device | str | int):
            raise TypeError(f"device: expected a name or a card's number, got {type!r}")
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        self._name = name if index is None else f"{name}:{operator.index(index)}"
        if not re.fullmatch(r"(cpu|cuda|external)(:(0|[1-9][0-9]*))?", self._name):
            raise errors.DeviceError(f"device: expected cpu, cuda or cuda:N, got '{self._name}'")

    @property
    def type(self) -> str:
        return self._name.partition(":")[0]

    @property
    def index(self) -> int | None:
        number = self._name.partition(":")[2]
        return int(number) if number else None

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type='{self.type}'{index})"

    def __eq__(self, other: object) -> bool:
        return self._name == other._name if isinstance(other, device) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self._name,)


CPU = device("cpu")


@final
class Size(tuple[int, ...]):
    """The sizes of a tensor's dims."""

    __module__ = "retape"
    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> Size:
        return super().__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        return math.prod(self)

    if TYPE_CHECKING:  # the extension module defines it

        @overload
        def __getitem__(self, index: SupportsIndex) -> int: ...
        @overload
        def __getitem__(self, index: slice) -> Size: ...
        def __getitem__(self, index: SupportsIndex | slice) -> int | Size: ...

    def __add__(self, other: tuple[int, ...]) -> Size:  # type: ignore[override]
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> Size:
        return Size(tuple(self) * count)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"retape.Size({list(self)})"


# The names that signatures use.
DeviceLike: TypeAlias = device | str | int
DTypeLike: TypeAlias = dtype | type[bool] | type[int] | type[float] | type[complex]
if TYPE_CHECKING:
    from typing import SupportsComplex, SupportsFloat

    Int: TypeAlias = SupportsIndex
    Float: TypeAlias = SupportsFloat
    Number: TypeAlias = complex | SupportsComplex | SupportsFloat
    Operand: TypeAlias = Tensor | Number
