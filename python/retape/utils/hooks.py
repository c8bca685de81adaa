"""What registering a hook on a tensor returns."""

from typing import Any, Self

from retape._C import _callbacks


class RemovableHandle:
    """Names a hook, which stays until `remove` or the end of a `with`."""

    def __init__(self, hook: Any) -> None:
        self._hook = hook

    def remove(self) -> None:
        _callbacks.remove_hook(self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
