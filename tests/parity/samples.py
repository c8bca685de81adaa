"""The arguments of one call, as PyTorch's values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

_SHOWN_ELEMENTS = 6


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to all that is not a list, tuple or dict."""
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(function, item) for item in value]
    if isinstance(value, tuple):
        return tuple(map_leaves(function, item) for item in value)
    return function(value)


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def describe(value: Any, in_full: bool) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(describe(item, in_full) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if not isinstance(value, torch.Tensor):
        return repr(value)
    text = f"{dtype_name(value.dtype)}{list(value.shape)}"
    if not value.is_contiguous():
        text += f" strides {list(value.stride())}"
    if in_full or 0 < value.numel() <= _SHOWN_ELEMENTS:
        text += f" {value.tolist()}"
    return f"<{text}>"


@dataclass(frozen=True)
class Sample:
    input: Any
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    def map(self, function: Callable[[Any], Any]) -> "Sample":
        return Sample(*map_leaves(function, (self.input, self.args, self.kwargs)))

    def describe(self, in_full: bool = False) -> str:
        parts = [describe(value, in_full) for value in (self.input, *self.args)]
        parts += [f"{key}={describe(value, in_full)}" for key, value in self.kwargs.items()]
        return ", ".join(parts)
