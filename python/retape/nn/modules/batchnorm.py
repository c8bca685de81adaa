"""Norms that can keep statistics of each channel, which they then use in eval mode."""

from typing import ClassVar

from retape import _C, errors
from retape._C import Tensor, _nn
from retape.nn.modules._arguments import Device, DType
from retape.nn.modules.normalization import _Norm

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
]


class _NormBase(_Norm):
    _ranks: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        statistics = {
            "running_mean": _C.zeros(num_features, device=device, dtype=dtype),
            "running_var": _C.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": _C.tensor(0, device=device),
        }
        for name, first in statistics.items():
            self.register_buffer(name, first if track_running_stats else None)
        self._add_affine(num_features, affine, bias, device, dtype)

    def reset_running_stats(self) -> None:
        if self.running_mean is not None:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise errors.ShapeError(
                f"{type(self).__name__}: expected {ranks} dims, got shape {tuple(input.shape)}"
            )

    def _tensors(self, with_statistics: bool = True) -> tuple[Tensor | None, ...]:
        if not with_statistics:
            return self.weight, self.bias, None, None, None
        return self.weight, self.bias, self.running_mean, self.running_var, self.num_batches_tracked

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, {self._settings('eps', 'momentum', 'affine')}, "
            f"bias={self.bias is not None}, {self._settings('track_running_stats')}"
        )


class _BatchNorm(_NormBase):
    """With momentum=None, all batches weigh the same in the statistics."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        tensors = self._tensors(with_statistics=self.track_running_stats or not self.training)
        return _nn.batch_norm_layer(input, tensors, bool(self.training), self.momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    _ranks = 2, 3


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    _ranks = (5,)


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batched = input.ndim == self._ranks[-1]
        use_input_stats = bool(self.training) or not self.track_running_stats
        return _nn.instance_norm_layer(
            input, batched, self._tensors(), use_input_stats, self.momentum, self.eps
        )


class InstanceNorm1d(_InstanceNorm):
    _ranks = 2, 3


class InstanceNorm2d(_InstanceNorm):
    _ranks = 3, 4


class InstanceNorm3d(_InstanceNorm):
    _ranks = 4, 5
