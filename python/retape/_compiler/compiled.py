"""Compiled functions and modules."""

import copy
import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from retape._C import _compile
from retape._compiler import origins
from retape._compiler.report import CompileReport, report_of
from retape._compiler.survey import Survey
from retape.nn import Module

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Module = TypeVar("_Module", bound=Module)

Options = tuple[bool, int, int]  # fullgraph, check_every and max_programs


def _package_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return origins.package_of(getattr(function, "__module__", None))


class Compiled(Generic[_Parameters, _Result]):
    """What `compile` makes of a function. A copy starts without programs."""

    __slots__ = ("__dict__", "__weakref__", "_function", "_options", "_programs", "_survey")

    _watched_parts = operator.attrgetter("_function")

    def __init__(self, function: Callable[_Parameters, _Result], options: Options) -> None:
        self._function = function
        self._options = options
        self._programs = _compile.new(*options)
        self._survey = Survey(_package_of(function))
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result: _Result = _compile.call(self._programs, self._survey, self._function, args, kwargs)
        return result

    def report(self) -> CompileReport:
        """The programs, and how many calls were replayed or were not, and why."""
        return report_of(self._programs)

    def __get__(self, instance: object, owner: type | None = None) -> "Compiled[..., _Result]":
        """In a class it binds as its function would. All instances share the programs."""
        function: object = self._function
        while isinstance(function, Compiled):
            function = function._function
        bound: Any = self
        if isinstance(function, classmethod | staticmethod):
            raise TypeError("compile: write @staticmethod or @classmethod above @compile")
        if instance is not None and isinstance(function, types.FunctionType):
            bound = types.MethodType(self, instance)
        return bound  # type: ignore[no-any-return]

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A decorated function cannot be pickled, since this has taken its name.
        name: str = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Compiled, (self._function, self._options))

    def __repr__(self) -> str:
        return f"retape.compile({self._function!r})"


def _compiled_module(module: Module, options: Options) -> Any:
    """An instance of a subclass that shares the module's `__dict__`. Pickles name this function."""
    compiled = Compiled(module, options)
    plain = type(module)

    class CompiledModule(plain):  # type: ignore[misc, valid-type]
        __module__, __qualname__, __doc__ = plain.__module__, plain.__qualname__, plain.__doc__
        __slots__ = ()

        # A method that makes another of `type(self)`, as a slice does, gets a plain one.
        def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
            return plain(*args, **kwargs)

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            return _compile.call(compiled._programs, compiled._survey, module, args, kwargs)

        def report(self) -> CompileReport:
            return compiled.report()

        def _watched_parts(self) -> Module:
            return module

        def __copy__(self) -> Any:
            return _compiled_module(copy.copy(module), options)

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:
            return _compiled_module(copy.deepcopy(module, memo), options)

        def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
            return _compiled_module, (module, options)

    CompiledModule.__name__ = plain.__name__
    twin = Module.__new__(CompiledModule)
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


class _Decorator(Protocol):
    @overload
    def __call__(self, model: _Module, /) -> _Module: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(
        self, model: Callable[_Parameters, _Result], /
    ) -> Compiled[_Parameters, _Result]: ...


class _Keywords(TypedDict, total=False):
    fullgraph: bool
    check_every: int
    max_programs: int
    disable: bool
    dynamic: bool | None
    backend: object
    mode: str | None
    options: object
    name: str | None
    recompile_limit: int | None
    isolate_recompiles: bool
    dynamic_shapes: object


@overload
def compile(model: _Module, **keywords: Unpack[_Keywords]) -> _Module: ...  # type: ignore[overload-overlap]
@overload
def compile(
    model: Callable[_Parameters, _Result], **keywords: Unpack[_Keywords]
) -> Compiled[_Parameters, _Result]: ...
@overload
def compile(model: None = None, **keywords: Unpack[_Keywords]) -> _Decorator: ...
def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    check_every: int = 1024,
    max_programs: int = 16,
    disable: bool = False,
    dynamic: bool | None = None,
    backend: object = None,
    mode: str | None = None,
    options: object = None,
    name: str | None = None,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    dynamic_shapes: object = None,
) -> Any:
    """Records the kernels that a function or module runs, and from then on replays them, fused.

    Whatever the call can reach is watched, and a change records another program. A call that cannot
    be replayed runs eagerly, and `report()` says why; with `fullgraph` it raises ValueError. Unless
    `check_every` is 0, at most that many calls pass before a program is checked by a new recording.

    With `disable` it returns `model`. The keywords after it are PyTorch's, and are taken and
    ignored, since there is one implementation.
    """

    def decorate(model: Any) -> Any:
        if not callable(model):
            raise TypeError(f"compile: expected a function or module, got {type(model).__name__}")
        if disable:
            return model
        make = _compiled_module if isinstance(model, Module) else Compiled
        return make(model, (fullgraph, check_every, max_programs))

    return decorate if model is None else decorate(model)
