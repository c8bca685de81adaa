"""The named tuples of ops with several results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from retape._C import Tensor


class _ValuesAndIndices(tuple["Tensor", "Tensor"]):
    __slots__ = ()
    _fields = __match_args__ = ("values", "indices")

    @property
    def values(self) -> Tensor:
        return self[0]

    @property
    def indices(self) -> Tensor:
        return self[1]

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (tuple(self),)

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"retape.return_types.{name}(\nvalues={self[0]!r},\nindices={self[1]!r})"


class max(_ValuesAndIndices):
    __slots__ = ()


class min(_ValuesAndIndices):
    __slots__ = ()


class median(_ValuesAndIndices):
    __slots__ = ()


class sort(_ValuesAndIndices):
    __slots__ = ()


class topk(_ValuesAndIndices):
    __slots__ = ()
