"""Functions that run before and after a module's forward."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from retape.nn.modules._backward_hooks import call_through_gates


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False
    is_early: bool = False  # whether a backward hook runs before the module's backward


class Hooks(dict[object, Hook]):
    """In the order that they run."""

    def add(self, hook: Hook, prepend: bool) -> "RemovableHandle":
        key = object()
        others = self.copy() if prepend else {}
        for other in others:
            del self[other]
        self.update({key: hook, **others})
        return RemovableHandle(self, key)


class RemovableHandle:
    """`remove()` takes the hook off, and so does the end of a `with` block."""

    def __init__(self, hooks: Hooks, key: object) -> None:
        self._hooks = weakref.ref(hooks)
        self._key = key

    def remove(self) -> None:
        if hooks := self._hooks():
            hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    # A module that keeps its own handle can then be copied and pickled.
    def __reduce__(self) -> tuple[Any, ...]:
        hooks = self._hooks()
        return RemovableHandle, (Hooks() if hooks is None else hooks, self._key)


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result: Any = None

    def run(hook: Hook) -> Any:
        given = (args, kwargs) if hook.with_kwargs else (args,)
        replaced = hook.function(module, *given, result)
        return result if replaced is None else replaced

    def finish(given: tuple[Any, ...]) -> Any:
        nonlocal args, result
        args = given
        result = module.forward(*args, **kwargs)
        while pending:
            result = run(pending.pop(0))
        return result

    pending = list(module._forward_hooks.values())
    try:
        for hook in list(module._forward_pre_hooks.values()):
            if hook.with_kwargs:
                args, kwargs = hook.function(module, args, kwargs) or (args, kwargs)
            elif (replaced := hook.function(module, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        return call_through_gates(module, args, finish) if module._backward_hooks else finish(args)
    finally:
        for hook in pending:
            if hook.always_call:
                run(hook)
