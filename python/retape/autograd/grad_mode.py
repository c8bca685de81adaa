"""Whether ops on this thread are recorded. Each class is a context manager and a decorator."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from retape._C import _autograd, _scopes, is_grad_enabled

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Mode:
    """A context manager that is a decorator too."""

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *exception: object) -> None:
        raise NotImplementedError

    def _for_one_call(self) -> "_Mode":
        return self

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._for_one_call():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _resuming_in(self._for_one_call(), function(*args, **kwargs)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class _GradMode(_Mode):
    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(is_grad_enabled())
        _autograd.set_grad_enabled(self._mode)

    def __exit__(self, *exception: object) -> None:
        _autograd.set_grad_enabled(self._previous.pop())

    def _for_one_call(self) -> _Mode:
        # Threads that share a decorated function must not share the modes to go back to.
        return _GradMode(self._mode)


def _resuming_in(mode: _Mode, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Runs each step of a generator in the mode, and leaves its consumer's mode alone."""
    step: Callable[[], Any] = generator.__next__
    while True:
        try:
            with mode:
                item = step()
        except StopIteration as stop:
            return stop.value
        try:
            step = functools.partial(generator.send, (yield item))
        except BaseException as error:
            step = functools.partial(generator.throw, error)


class _BareDecorator(_Mode):
    """Lets `@no_grad` mean `@no_grad()`."""

    @overload
    def __new__(cls, function: _Function, /) -> _Function: ...  # type: ignore[misc]
    @overload
    def __new__(cls, *args: bool, **kwargs: bool) -> Self: ...
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls()(args[0]) if args and callable(args[0]) else super().__new__(cls)


class no_grad(_BareDecorator, _GradMode):
    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_BareDecorator, _GradMode):
    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(_BareDecorator):
    """no_grad, whose results can later be neither saved for a backward nor changed in place."""

    def __init__(self, mode: bool = True) -> None:
        self._mode = mode

    def __enter__(self) -> None:
        _scopes.enter_inference(self._mode)

    def __exit__(self, *exception: object) -> None:
        _scopes.leave_inference()


class set_grad_enabled(_GradMode):
    """Sets the mode at once, so it also works as a plain call."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        self._before: bool | None = is_grad_enabled()
        _autograd.set_grad_enabled(mode)

    def _undo_call(self) -> None:
        if self._before is not None:
            _autograd.set_grad_enabled(self._before)
        self._before = None

    def __enter__(self) -> None:
        self._undo_call()
        super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self._undo_call()
        return super().__call__(function)
