"""The half of Module that keeps track of parameters, buffers and children."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar

from retape._C import Tensor
from retape.nn.modules._views import MembersOf
from retape.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from retape.nn.modules.module import Module

Kind: TypeAlias = Literal["parameter", "buffer", "module"]
_Member = TypeVar("_Member")


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def distinct(named: Iterable[tuple[str, _Member]]) -> Iterator[tuple[str, _Member]]:
    seen: dict[int, _Member] = {}
    for name, member in named:
        if id(member) not in seen:
            seen[id(member)] = member
            yield name, member


class Members:
    """Members are plain attributes, which are quick to read, and `_kinds` lists their names."""

    _kinds: dict[str, Kind]
    _non_persistent_buffers_set: set[str]

    def __init__(self) -> None:
        vars(self).update(_kinds={}, _non_persistent_buffers_set=set())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    # ---- Adding and removing

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._check_unused(name, "parameter")
        self._put(name, "parameter", param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """State that is not trained. Only a persistent buffer is part of the state dict."""
        self._check_unused(name, "buffer")
        self._put_buffer(name, tensor, persistent)

    def _put_buffer(self, name: str, tensor: Tensor | None, persistent: bool) -> None:
        self._put(name, "buffer", tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._check_unused(name, "module")
        self._put(name, "module", module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        kind = vars(self).get("_kinds", {}).get(name)
        if isinstance(value, Parameter):
            kind = "parameter"
        elif isinstance(value, Members) and kind != "parameter":
            kind = "module"
        elif isinstance(value, Buffer) and kind in (None, "buffer"):
            return self._put_buffer(name, value, value.persistent)
        if kind:
            self._put(name, kind, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._kinds.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        twin._unshare()
        return twin

    def _unshare(self) -> None:
        """Gives a shallow copy its own lists of names."""
        self._kinds = self._kinds.copy()
        self._non_persistent_buffers_set = self._non_persistent_buffers_set.copy()

    def _check_unused(self, name: str, kind: Kind) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name of a {kind} must be a str, got {type(name).__name__}")
        if hasattr(self, name) and self._kinds.get(name) != kind:
            raise KeyError(f"the module already has an attribute '{name}'")

    def _put(self, name: str, kind: Kind, value: object) -> None:
        self._check_member(name, kind, value)
        self._store(name, kind, value)

    def _check_member(
        self, name: str, kind: Kind, value: object, takes_any_tensor: bool = False
    ) -> None:
        if "_kinds" not in vars(self):
            raise AttributeError(f"call super().__init__() before adding the {kind} '{name}'")
        if not name or "." in name:
            raise KeyError(f"the name of a {kind} cannot be empty or hold a dot, got '{name}'")
        trained = Tensor if takes_any_tensor else Parameter
        expected = {"parameter": trained, "buffer": Tensor, "module": Members}[kind]
        if value is not None and not isinstance(value, expected):
            wanted = "Module" if kind == "module" else expected.__name__
            raise TypeError(
                f"the {kind} '{name}' must be a {wanted} or None, got {type(value).__name__}"
            )

    def _store(self, name: str, kind: Kind, value: object) -> None:
        if self._kinds.get(name, kind) != kind:
            delattr(self, name)
        self._kinds[name] = kind
        vars(self)[name] = value

    # ---- Its own

    def _own(self, kind: Kind) -> dict[str, Any]:
        values = vars(self)
        return {name: values[name] for name, its_kind in self._kinds.items() if its_kind == kind}

    def _present(self, kind: Kind) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in self._own(kind).items() if value is not None]

    _parameters = MembersOf("parameter")
    _buffers = MembersOf("buffer")
    _modules = MembersOf("module")

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return distinct(self._present("module"))

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    # ---- With its descendants'

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """Itself, and then its descendants."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._present("module"):
            yield from child.named_modules(memo, join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named(
        self, kind: Kind, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        named = (
            (join(path, name), member)
            for path, owner in owners
            for name, member in owner._present(kind)
        )
        return distinct(named) if remove_duplicate else named

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named("parameter", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named("buffer", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    # ---- By a dotted path

    def _find(self, target: str, kind: Kind) -> Any:
        path, _, name = target.rpartition(".")
        owner = self._find(path, "module") if path else self
        member = vars(owner)[name] if owner._kinds.get(name) == kind else None
        if member is None:
            raise AttributeError(f"{type(owner).__name__} has no {kind} '{name}'")
        return member

    def get_submodule(self, target: str) -> Any:
        return self._find(target, "module") if target else self

    def get_parameter(self, target: str) -> Parameter:
        parameter: Parameter = self._find(target, "parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        buffer: Tensor = self._find(target, "buffer")
        return buffer
