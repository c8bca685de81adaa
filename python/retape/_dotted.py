"""State dicts whose nesting is spelt in dotted names, as those from files and from C++ are."""

from collections.abc import Mapping
from typing import Any

from retape._C import Tensor


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.0": x} becomes {"a": {"0": x}}. A dict without dots stays as it is."""
    root: dict[str, Any] = {}
    for name, value in flat.items():
        *path, last = name.split(".")
        level = root
        for key in path:
            level = level.setdefault(key, {})
        level[last] = value
    return root


def with_lists(value: Any) -> Any:
    """Turns each dict whose keys are "0", "1" and so on into a list."""
    if type(value) is not dict:
        return value
    positions = [str(i) for i in range(len(value))]
    if value and set(value) == set(positions):
        return [with_lists(value[position]) for position in positions]
    return {key: with_lists(item) for key, item in value.items()}


def with_numbers(value: Any) -> Any:
    """Turns each 0-d tensor into a number."""
    if type(value) is dict:
        return {key: with_numbers(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_numbers, value))
    return value.item() if isinstance(value, Tensor) and value.dim() == 0 else value


def plain(state: Mapping[str, Any]) -> dict[str, Any]:
    """A state that holds only numbers, lists and dicts, from either spelling."""
    return {key: with_numbers(with_lists(value)) for key, value in nested(state).items()}
