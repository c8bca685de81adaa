"""Convolutions with their weights."""

from collections.abc import Sequence
from typing import Any, ClassVar

from retape import errors
from retape._C import Tensor, _nn
from retape.nn import functional as F
from retape.nn.modules._arguments import Device, DType, Sizes, parameter, parameter_if, sizes_for
from retape.nn.modules.module import Module

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _ConvNd(Module):
    _dims: ClassVar[int]
    bias: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: str | Sizes,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device,
        dtype: DType,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        modes = ("zeros",) if transposed else ("zeros", "reflect", "replicate", "circular")
        if padding_mode not in modes:
            raise errors.ValueError(
                f"{name}: padding_mode must be in {modes}, got {padding_mode!r}"
            )
        if isinstance(padding, str) and (transposed or padding not in ("same", "valid")):
            raise errors.ValueError(f"{name}: there is no padding {padding!r}")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = self._sizes(kernel_size)
        self.stride = self._sizes(stride)
        self.padding: Any = padding if isinstance(padding, str) else self._sizes(padding)
        self.dilation = self._sizes(dilation)
        self.transposed = transposed
        self.output_padding = self._sizes(output_padding)
        self.groups = groups
        self.padding_mode = padding_mode
        window = self.kernel_size, self.stride, self._padding_sizes(), self.dilation
        shape = _nn.convolution_weight_shape(
            transposed, in_channels, out_channels, *window, self.output_padding, groups
        )
        self.weight = parameter(shape, device, dtype)
        self.register_parameter("bias", parameter_if(bias, out_channels, device, dtype))
        self.reset_parameters()

    def _sizes(self, given: Sizes) -> tuple[int, ...]:
        sizes = sizes_for(self._dims, given)
        if len(sizes) not in (1, self._dims):
            raise errors.ValueError(
                f"{type(self).__name__}: expected {self._dims} sizes, got {given}"
            )
        return sizes * self._dims if len(sizes) == 1 else sizes

    def _padding_sizes(self) -> tuple[int, ...] | None:
        """None stands for "same"."""
        return {"same": None, "valid": self._sizes(0)}.get(self.padding, self.padding)

    def reset_parameters(self) -> None:
        _nn.reset_dense(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = self._sizes(0), self._sizes(1)
        return (
            f"{self.in_channels}, {self.out_channels}, {self._settings('kernel_size', 'stride')}"
            + self._changed_settings(padding=zeros, dilation=ones, output_padding=zeros, groups=1)
            + (", bias=False" if self.bias is None else "")
            + self._changed_settings(padding_mode="zeros")
        )


class _Conv(_ConvNd):
    _convolve: ClassVar["staticmethod[..., Tensor]"]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: str | Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(
            in_channels, out_channels, *window, False, 0, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            sizes, padding = self._padding_sizes(), 0
            input = _nn.pad_for_convolution(input, weight, sizes, self.dilation, self.padding_mode)
        return self._convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    _dims, _convolve = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    _dims, _convolve = 2, staticmethod(F.conv2d)


class Conv3d(_Conv):
    _dims, _convolve = 3, staticmethod(F.conv3d)


class _ConvTransposeNd(_ConvNd):
    _convolve: ClassVar["staticmethod[..., Tensor]"]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, True, output_padding
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            extra = _nn.output_padding_for(
                output_size, input, self.weight, self.stride, self.padding, self.dilation
            )
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return self._convolve(input, self.weight, self.bias, *settings)


class ConvTranspose1d(_ConvTransposeNd):
    _dims, _convolve = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    _dims, _convolve = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    _dims, _convolve = 3, staticmethod(F.conv_transpose3d)
