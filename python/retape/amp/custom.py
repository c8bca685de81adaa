"""Autocast inside an autograd.Function."""

import functools
from collections.abc import Callable
from typing import Any

from retape._autocast import autocast, is_autocast_enabled
from retape._C import Tensor
from retape._types import dtype, float64
from retape.autograd.function import FunctionCtx, _autocast_to

_Method = Callable[..., Any]


def custom_fwd(
    fwd: _Method | None = None, *, device_type: str, cast_inputs: dtype | None = None
) -> _Method:
    """With `cast_inputs`, forward gets its floats in that dtype and runs without autocast."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(value: Any) -> Any:
        casts = isinstance(value, Tensor) and value.is_floating_point() and value.dtype != float64
        return value.to(cast_inputs) if casts and value.device.type == device_type else value

    @functools.wraps(fwd)
    def forward(ctx: FunctionCtx, *args: Any) -> Any:
        if cast_inputs is None or not is_autocast_enabled(device_type):
            return fwd(ctx, *args)
        ctx._autocast = {**ctx._autocast, device_type: None}
        with autocast(device_type, enabled=False):
            return fwd(ctx, *map(cast, args))

    return forward


def custom_bwd(bwd: _Method | None = None, *, device_type: str) -> _Method:
    """Runs backward under the autocast that forward had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        with _autocast_to({device_type: ctx._autocast.get(device_type)}):
            return bwd(ctx, *grads)

    return backward
