"""Invertible functions with a known Jacobian, for TransformedDistribution."""

from collections.abc import Sequence
from typing import Any

from retape._C import Tensor, _distributions
from retape._types import Size


class Transform:
    """One of your own defines `_call`, `_inverse` and `log_abs_det_jacobian`, and `sign` for a cdf.

    With a `cache_size` of 1 it remembers its last operand and result. Inverting that very result
    then gives back the operand, also where it has rounded to an end of the range.
    """

    event_dim = 0

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"Transform: cache_size must be 0 or 1, got {cache_size}")
        self._cache_size = cache_size
        self._last: tuple[Tensor, Tensor] | None = None

    @property
    def inv(self) -> "Transform":
        return _Inverse(self)

    @property
    def sign(self) -> Tensor | int:
        raise self._lacks("sign")

    def __call__(self, x: Tensor) -> Tensor:
        if (last := self._last) and x is last[0]:
            return last[1]
        return self._remembered(x, self._call(x))[1]

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        raise self._lacks("log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return Size(shape)

    def _inv_call(self, y: Tensor) -> Tensor:
        if (last := self._last) and y is last[1]:
            return last[0]
        return self._remembered(self._inverse(y), y)[0]

    def _remembered(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._last = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise self._lacks("_call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise self._lacks("_inverse")

    def _reaches(self, y: Tensor) -> Tensor:
        return ~y.isnan()

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")

    # The last pair may be on a tape, which cannot be copied.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Inverse(Transform):
    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward, self.event_dim = forward, forward.event_dim

    @property
    def inv(self) -> Transform:
        return self._forward

    @property
    def sign(self) -> Tensor | int:
        return self._forward.sign

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self._forward.forward_shape(shape)

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._forward(y)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Inverse) and self._forward == other._forward

    def __repr__(self) -> str:
        return f"{self._forward}.inv"


class _BuiltIn(Transform):
    def _native(self) -> Any:
        raise self._lacks("_native")

    @property
    def sign(self) -> Tensor | int:
        sign: Tensor | int = _distributions.sign(self._native())
        return sign

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _distributions.log_abs_det_jacobian(self._native(), x, y)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return _distributions.forward_shape(self._native(), shape)

    def _call(self, x: Tensor) -> Tensor:
        return _distributions.apply(self._native(), x)

    def _inverse(self, y: Tensor) -> Tensor:
        return _distributions.invert(self._native(), y)

    def _reaches(self, y: Tensor) -> Tensor:
        return _distributions.reaches(self._native(), y)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _distributions.are_equal(
            self._native(), other._native()
        )


class AffineTransform(_BuiltIn):
    """loc + scale * x. The last `event_dim` dims count as one event."""

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self.event_dim = loc, scale, event_dim

    def _native(self) -> Any:
        return _distributions.AffineTransform(self.loc, self.scale, self.event_dim)


class ExpTransform(_BuiltIn):
    """exp(x)."""

    def _native(self) -> Any:
        return _distributions.ExpTransform()


class SigmoidTransform(_BuiltIn):
    """sigmoid(x), kept strictly between 0 and 1."""

    def _native(self) -> Any:
        return _distributions.SigmoidTransform()


class TanhTransform(_BuiltIn):
    """tanh(x), which rounds to 1 beyond 9 in float32. A cache keeps log_prob finite there."""

    def _native(self) -> Any:
        return _distributions.TanhTransform()
