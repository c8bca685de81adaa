"""The keyword `out`, which any function of tensors takes. Its result is computed, then copied."""

from typing import Any

from retape import _C, errors
from retape._C import Tensor

# These compute in the dtype of `out`, as do the functions that make a tensor on a given device.
_ACCUMULATING = {"cumprod", "cumsum", "mean", "nanmean", "nansum", "prod", "sum"}


def call(function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    name, given = function.__qualname__, keywords.pop("out")
    outs = list(given) if isinstance(given, tuple | list) else [given]
    if "." in name or name.endswith("_"):
        raise TypeError(f"{name}(): methods and in-place functions take no out=")
    if not outs or not all(isinstance(out, Tensor) for out in outs):
        raise TypeError(f"{name}(): out must be a tensor, or a tuple of one for each result")

    is_factory = "device: " in function.__doc__
    if is_factory and keywords.get("device") is None:
        keywords["device"] = outs[0].device
    if is_factory or name in _ACCUMULATING:
        if keywords.get("dtype") not in (None, outs[0].dtype):
            raise errors.DTypeError(
                f"{name}: dtype is {keywords['dtype']}, but out is {outs[0].dtype}"
            )
        keywords["dtype"] = outs[0].dtype

    returned = function(*args, **keywords)
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if len(results) != len(outs) or not all(isinstance(result, Tensor) for result in results):
        raise TypeError(f"{name}(): out must have one tensor for each result, which is a tensor")
    for out, result in zip(outs, results, strict=True):
        _check(name, out, result)
    for out, result in zip(outs, results, strict=True):
        if out.shape != result.shape:
            out.data = out.new_empty(result.shape)
        out.copy_(result)
    return type(returned)(outs) if isinstance(returned, tuple) else outs[0]


def _check(name: str, out: Tensor, result: Tensor) -> None:
    if _C.is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise errors.AutogradError(
            f"{name}: a call with out= has no derivative, but a tensor in it requires grad"
        )
    if out.numel() and out.shape != result.shape:
        raise errors.ShapeError(
            f"{name}: the result has shape {tuple(result.shape)}, but out has shape "
            f"{tuple(out.shape)}; only an empty out is resized"
        )
    if not _C.can_cast(result.dtype, out.dtype):
        raise errors.DTypeError(f"{name}: the result is {result.dtype}, but out is {out.dtype}")
    if result.device != out.device:
        raise errors.DeviceError(
            f"{name}: the result is on {result.device}, but out is on {out.device}"
        )
