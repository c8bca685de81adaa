"""Sharing tensors with other array libraries through DLPack."""

import enum
from typing import Any

from retape import _C, _types, cuda, errors

_VERSION = (1, 3)


class DLDeviceType(enum.IntEnum):
    kDLCPU = 1
    kDLCUDA = 2
    kDLExtDev = 12


_DEVICE_CODES = {
    "cpu": DLDeviceType.kDLCPU,
    "cuda": DLDeviceType.kDLCUDA,
    "external": DLDeviceType.kDLExtDev,
}


def from_dlpack(
    ext_tensor: Any, *, device: _types.DeviceLike | None = None, copy: bool | None = None
) -> _C.Tensor:
    """A tensor on the memory of an object with __dlpack__, or of a capsule."""
    capsule, must_copy = ext_tensor, bool(copy)
    if hasattr(ext_tensor, "__dlpack__"):
        try:
            capsule, must_copy = ext_tensor.__dlpack__(max_version=_VERSION, copy=copy), False
        except TypeError:  # a producer from before DLPack 1.0
            capsule = ext_tensor.__dlpack__()
    shared = _C._dlpack.from_capsule(capsule)
    # The producer was given no stream, so it has made the default one wait for its work.
    if shared.is_cuda and (current := cuda.current_stream(shared.device)).cuda_stream:
        current.wait_stream(cuda.default_stream(shared.device))
    result = shared.to(device, copy=must_copy)
    if copy is False and result is not shared:
        raise errors.ValueError(f"from_dlpack: moving from {shared.device} to {device} is a copy")
    return result


def to_dlpack(tensor: _C.Tensor) -> Any:
    """A capsule in the format from before DLPack 1.0, which every consumer reads."""
    return _C._dlpack.to_legacy_capsule(tensor, False)


def _device_code(device: _types.device) -> tuple[int, int]:
    return _DEVICE_CODES[device.type], device.index or 0


def _export(
    tensor: _C.Tensor,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    if tensor.requires_grad:
        raise BufferError("__dlpack__: the tensor requires grad; use detach() first")
    if _C._transforms.has_tangent(tensor):
        raise BufferError("__dlpack__: the tensor has a tangent; use detach() first")
    if dl_device is not None and tuple(dl_device) != _device_code(tensor.device):
        if tuple(dl_device) != _device_code(_types.CPU) or copy is False:
            raise BufferError(f"__dlpack__: the tensor is on {tensor.device}, not on {dl_device}")
        tensor = tensor.cpu()
    if stream not in (None, -1) and not tensor.is_cuda:
        raise ValueError(f"__dlpack__: a tensor on {tensor.device} has no stream")
    capsule = _capsule(tensor, max_version, bool(copy))
    # No stream stands for the default one, and -1 for a consumer that does its own waiting.
    if tensor.is_cuda and stream != -1:
        current = cuda.current_stream(tensor.device)
        if stream is not None:
            cuda.synchronize(tensor.device)
        elif current.cuda_stream:
            cuda.default_stream(tensor.device).wait_stream(current)
    return capsule


def _capsule(tensor: _C.Tensor, max_version: tuple[int, int] | None, copy: bool) -> Any:
    if max_version is not None and max_version[0] >= _VERSION[0]:
        return _C._dlpack.to_capsule(tensor, copy)
    try:
        return _C._dlpack.to_legacy_capsule(tensor, copy)
    except errors.ValueError as error:
        raise BufferError(*error.args) from None
