"""Mixed precision."""

from retape import _types
from retape._C import _scopes
from retape.autograd.grad_mode import _Mode


class autocast(_Mode):
    """On this thread and one type of device, runs products in 16 bits and losses in float32.

    The dtype is float16 on CUDA and bfloat16 elsewhere, unless it is given. Nothing is cached.
    """

    def __init__(
        self,
        device_type: str,
        dtype: _types.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._settings = device_type, dtype, enabled

    def __enter__(self) -> None:
        _scopes.enter_autocast(*self._settings)

    def __exit__(self, *exception: object) -> None:
        _scopes.leave_autocast()


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    return _scopes.autocast_dtype(device_type) is not None


def get_autocast_dtype(device_type: str) -> _types.dtype:
    usual = _types.float16 if device_type == "cuda" else _types.bfloat16
    return _scopes.autocast_dtype(device_type) or usual
