"""The named tuples of ops with several results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    from retape._C import Tensor


class _Field:
    def __init__(self, position: int) -> None:
        self._position = position

    def __get__(self, results: tuple[Tensor, ...] | None, owner: type) -> Tensor:
        if results is None:
            raise AttributeError("the results belong to an instance")
        return results[self._position]


class _Results(tuple["Tensor", ...]):
    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(name for name, value in vars(cls).items() if isinstance(value, _Field))
        cls.__match_args__ = cls._fields  # type: ignore[attr-defined, misc]

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (tuple(self),)

    def __repr__(self) -> str:
        named = zip(self._fields, self, strict=True)
        fields = ",\n".join(f"{name}={value!r}" for name, value in named)
        return f"retape.return_types.{type(self).__name__}(\n{fields})"


class _ValuesAndIndices(_Results):
    __slots__ = ()
    values = _Field(0)
    indices = _Field(1)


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


class kthvalue(_ValuesAndIndices):
    __slots__ = ()


class cummax(_ValuesAndIndices):
    __slots__ = ()


class cummin(_ValuesAndIndices):
    __slots__ = ()


class aminmax(_Results):
    __slots__ = ()
    min = _Field(0)
    max = _Field(1)


class linalg_slogdet(_Results):
    __slots__ = ()
    sign = _Field(0)
    logabsdet = _Field(1)


class slogdet(linalg_slogdet):
    __slots__ = ()


class linalg_qr(_Results):
    __slots__ = ()
    Q = _Field(0)
    R = _Field(1)


class linalg_eigh(_Results):
    __slots__ = ()
    eigenvalues = _Field(0)
    eigenvectors = _Field(1)


class linalg_svd(_Results):
    __slots__ = ()
    U = _Field(0)
    S = _Field(1)
    Vh = _Field(2)


class linalg_lstsq(_Results):
    __slots__ = ()
    solution = _Field(0)
    residuals = _Field(1)
    rank = _Field(2)
    singular_values = _Field(3)


class linalg_eig(_Results):
    __slots__ = ()
    eigenvalues = _Field(0)
    eigenvectors = _Field(1)


class linalg_lu(_Results):
    __slots__ = ()
    P = _Field(0)
    L = _Field(1)
    U = _Field(2)


class lu_unpack(_Results):
    __slots__ = ()
    P = _Field(0)
    L = _Field(1)
    U = _Field(2)


class linalg_lu_factor(_Results):
    __slots__ = ()
    LU = _Field(0)
    pivots = _Field(1)


class linalg_cholesky_ex(_Results):
    __slots__ = ()
    L = _Field(0)
    info = _Field(1)


class triangular_solve(_Results):
    __slots__ = ()
    solution = _Field(0)
    cloned_coefficient = _Field(1)
