"""Norms that keep no statistics."""

from typing import Any

from retape import errors
from retape._C import Tensor
from retape.nn import functional as F
from retape.nn import init
from retape.nn.modules._arguments import Device, DType, Sizes, parameter_if, sizes_for
from retape.nn.modules.module import Module

__all__ = ["GroupNorm", "LayerNorm", "RMSNorm"]


class _Norm(Module):
    """It has a scale that starts at one and a shift that starts at zero, or None for either."""

    weight: Any
    bias: Any

    def _add_affine(
        self, shape: Sizes, affine: bool, bias: bool, device: Device, dtype: DType
    ) -> None:
        self.register_parameter("weight", parameter_if(affine, shape, device, dtype))
        self.register_parameter("bias", parameter_if(affine and bias, shape, device, dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = sizes_for(1, normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self._add_affine(normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        settings = self._settings("eps", "elementwise_affine")
        return f"{self.normalized_shape}, {settings}, bias={self.bias is not None}"


class GroupNorm(_Norm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_groups <= 0 or num_channels % num_groups != 0:
            raise errors.ValueError(
                f"GroupNorm: {num_groups} groups cannot share {num_channels} channels equally"
            )
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.eps = eps
        self.affine = affine
        self._add_affine(num_channels, affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        settings = self._settings("eps", "affine")
        return f"{self.num_groups}, {self.num_channels}, {settings}, bias={self.bias is not None}"


class RMSNorm(_Norm):
    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = sizes_for(1, normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self._add_affine(normalized_shape, elementwise_affine, False, device, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}"
