"""The library's side of a call sees tensors alone. This keeps the other arguments' places."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from retape._C import Tensor


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor)]


def tensors_within(value: Any) -> list[Tensor]:
    """Also those in nested tuples, lists and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_within(item)]
    return tensors_in([value])


class Places:
    """A sequence with its tensors taken out, and so not kept alive."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.holds_tensor = [isinstance(value, Tensor) for value in values]
        self._others = [None if isinstance(value, Tensor) else value for value in values]

    def filled(self, tensors: Iterable[Any]) -> list[Any]:
        """The sequence again, with these in the tensors' places."""
        rest = iter(tensors)
        pairs = zip(self.holds_tensor, self._others, strict=True)
        return [next(rest) if is_tensor else other for is_tensor, other in pairs]

    def spread(self, values: Iterable[Any], elsewhere: Any) -> tuple[Any, ...]:
        """One value for each tensor, and `elsewhere` in the other places."""
        rest = iter(values)
        return tuple(next(rest) if is_tensor else elsewhere for is_tensor in self.holds_tensor)


class CheckedFunction:
    """A user's function as a check calls it.

    A check takes an exception for a refusal and carries on, so an interrupt is kept for afterwards.
    """

    def __init__(self, function: Callable[..., Any], inputs: Any) -> None:
        self.inputs = tensors_in(as_tuple(inputs))
        self._places = Places(as_tuple(inputs))
        self._function = function
        self._interrupt: BaseException | None = None

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        self.raise_interrupt()
        try:
            return tensors_within(self._function(*self._places.filled(tensors)))
        except (KeyboardInterrupt, SystemExit) as interrupt:
            self._interrupt = interrupt
            raise

    def raise_interrupt(self) -> None:
        if self._interrupt:
            raise self._interrupt
