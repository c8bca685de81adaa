"""Attributes of a module that are computed from its other tensors whenever they are read.

The module moves to a subclass of its class, so that other modules pay nothing for this. Nothing
that is computed is kept, which lets it be copied, pickled, converted and compiled like any other.
"""

from __future__ import annotations

import functools
from typing import Any, TypeVar

from retape import errors
from retape._C import Tensor
from retape.nn.modules.module import Module
from retape.nn.parameter import Parameter


class Source:
    """How one attribute is computed."""

    is_parametrization = False

    def value(self, module: Module, name: str) -> Tensor:
        raise NotImplementedError

    def assign(self, module: Module, name: str, value: Any) -> None:
        raise errors.ValueError(
            f"'{name}' is computed from other tensors of this {type(module).__name__}; write to "
            "those, or remove the norm first"
        )

    def before_call(self, module: Module, name: str) -> None:
        """Runs once in each call of the module."""

    def renamed_keys(self, module: Module, name: str) -> dict[str, str]:
        """The keys that a state dict may have in the place of the module's own."""
        return {}


_Source = TypeVar("_Source", bound=Source)


def _sources(module: Module) -> dict[str, Source]:
    sources: dict[str, Source] = vars(module).get("_derived", {})
    return sources


# Copies share the class, so it holds nothing about which attributes a module computes.
@functools.cache
def _subclass(plain: type, is_parametrized: bool) -> type[Module]:
    class Derived(plain):  # type: ignore[misc]
        __module__, __qualname__, __doc__ = plain.__module__, plain.__qualname__, plain.__doc__
        __slots__ = ()
        _plain_class = plain

        def __getattr__(self, name: str) -> Any:
            if source := _sources(self).get(name):
                return source.value(self, name)
            return getattr(super(), "__getattr__", self.__getattribute__)(name)

        def __setattr__(self, name: str, value: Any) -> None:
            if source := _sources(self).get(name):
                source.assign(self, name, value)
            else:
                super().__setattr__(name, value)

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            for name, source in _sources(self).items():
                source.before_call(self, name)
            return super().__call__(*args, **kwargs)

        def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
            return _blank, (self._plain_class, is_parametrized), self.__getstate__()

        if is_parametrized:

            def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
                for name, source in _sources(self).items():
                    for old, new in source.renamed_keys(self, name).items():
                        if prefix + old in state and prefix + new not in state:
                            state[prefix + new] = state.pop(prefix + old)
                super()._load_from_state_dict(state, prefix, *rest)

    Derived.__name__ = f"Parametrized{plain.__name__}" if is_parametrized else plain.__name__
    return Derived


def _blank(plain: type, is_parametrized: bool) -> Module:
    """Pickles name this function."""
    return Module.__new__(_subclass(plain, is_parametrized))


def plain_class(module: Module) -> type[Module]:
    return getattr(type(module), "_plain_class", type(module))


def source_of(module: Module, name: str, kind: type[_Source]) -> _Source | None:
    source = _sources(module).get(name)
    return source if isinstance(source, kind) else None


def set_source(module: Module, name: str, source: Source | None) -> None:
    """With None, the attribute is no longer computed."""
    # A new dict, since a shallow copy of the module may hold the old one.
    sources = {key: each for key, each in {**_sources(module), name: source}.items() if each}
    cls: type = plain_class(module)
    if sources:
        vars(module)["_derived"] = sources
        cls = _subclass(cls, any(each.is_parametrization for each in sources.values()))
    else:
        del vars(module)["_derived"]
    module.__class__ = cls


def member_to_derive(caller: str, module: Module, name: str, *new_names: str) -> Tensor:
    """The tensor that is to be computed from now on, from members of these new names."""
    owner = type(module).__name__
    if name in _sources(module):
        raise errors.ValueError(f"{caller}: '{name}' of this {owner} is computed already")
    tensor = vars(module).get(name) if name in module._kinds else None
    if not isinstance(tensor, Tensor):
        raise errors.ValueError(f"{caller}: this {owner} has no parameter or buffer '{name}'")
    if hasattr(type(module), name):
        raise errors.ValueError(f"{caller}: the class {owner} has an attribute '{name}' too")
    for new_name in new_names:
        if hasattr(module, new_name):
            raise errors.ValueError(f"{caller}: this {owner} has a '{new_name}' already")
    return tensor


def add_like(model: Tensor, module: Module, name: str, values: Tensor) -> None:
    """Adds a parameter or a buffer, whichever `model` is, that is as frozen as that."""
    if isinstance(model, Parameter):
        own = model if values is model else Parameter(values, model.requires_grad)
        module.register_parameter(name, own)
    else:
        module.register_buffer(name, values.detach())


def remove_norm(
    caller: str, module: Module, name: str, kind: type[Source], parts: tuple[str, ...]
) -> None:
    """Keeps the value, and drops the members with these suffixes. The first is the trained one."""
    norm = source_of(module, name, kind)
    if norm is None:
        owner = type(module).__name__
        raise errors.ValueError(f"{caller}: '{name}' of this {owner} has no such norm")
    weight, trained = kind.value(norm, module, name), getattr(module, f"{name}_{parts[0]}")
    set_source(module, name, None)
    for part in parts:
        delattr(module, f"{name}_{part}")
    add_like(trained, module, name, weight)
