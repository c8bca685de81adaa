"""Modules that hold others, or parameters, by position or by name."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, ClassVar, Self, SupportsIndex

from retape._C import Tensor
from retape.nn.modules._members import Kind
from retape.nn.modules.module import Module
from retape.nn.parameter import Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Container(Module):
    _holds: ClassVar[Kind] = "module"

    # The items' names in order, made on demand, so that len, indexing and append need no search.
    _item_names: list[str] | None = None

    def _names(self) -> list[str]:
        if self._item_names is None:
            self._item_names = list(self._items())
        return self._item_names

    def _store(self, name: str, kind: Kind, value: object) -> None:
        is_new = self._kinds.get(name) != kind
        super()._store(name, kind, value)
        if is_new and kind == self._holds and self._item_names is not None:
            self._item_names.append(name)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if self._item_names and self._item_names[-1] == name:
            self._item_names.pop()
        else:
            self._item_names = None

    def _unshare(self) -> None:
        super()._unshare()
        self._item_names = None

    def _items(self) -> dict[str, Any]:
        return self._own(self._holds)

    def _set(self, name: str, item: Any) -> None:
        if self._holds == "parameter" and type(item) is Tensor:
            item = Parameter(item)
        self._check_unused(name, self._holds)
        self._put(name, self._holds, item)

    def __len__(self) -> int:
        return len(self._names())


class _List(_Container):
    def _name_at(self, index: SupportsIndex) -> str:
        names, position = self._names(), operator.index(index)
        if not -len(names) <= position < len(names):
            raise IndexError(f"index {position} is out of range for {len(names)} items")
        return names[position]

    def _renumber(self, items: list[Any]) -> None:
        for name in self._items():
            delattr(self, name)
        self.extend(items)

    def _part(self, items: list[tuple[str, Any]]) -> Self:
        part = type(self)()
        return part.extend(item for _, item in items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return self._part([(name, vars(self)[name]) for name in self._names()[index]])
        return vars(self)[self._name_at(index)]

    def __setitem__(self, index: SupportsIndex, item: Any) -> None:
        self._set(self._name_at(index), item)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        last = str(len(self) - 1)
        if not isinstance(index, slice) and self._name_at(index) == self._names()[-1] == last:
            delattr(self, last)
            return
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self, items: Iterable[Any]) -> Self:
        return self.extend(items)

    def __add__(self, items: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *items])

    def append(self, item: Any) -> Self:
        return self.extend([item])

    def extend(self, items: Iterable[Any]) -> Self:
        # A slice of a Sequential keeps its names, so the next number may be taken.
        numbers = map(str, itertools.count(len(self)))
        free = (name for name in numbers if name not in self._kinds)
        for item in list(items):
            self._set(next(free), item)
        return self

    def insert(self, index: int, item: Any) -> Self:
        items = list(self.append(item))
        items.insert(index, items.pop())
        self._renumber(items)
        return self

    def pop(self, key: SupportsIndex | slice = -1) -> Any:
        item = self[key]
        del self[key]
        return item


class _Dict(_Container):
    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return vars(self)[key]

    def __setitem__(self, key: str, item: Any) -> None:
        self._set(key, item)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def __contains__(self, key: str) -> bool:
        return self._kinds.get(key) == self._holds

    def keys(self) -> KeysView[str]:
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        return self._items().items()

    def pop(self, key: str) -> Any:
        item = self[key]
        delattr(self, key)
        return item

    def clear(self) -> None:
        for key in self:
            delattr(self, key)

    def update(self, items: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        for key, item in dict(items).items():
            self._set(key, item)


class Sequential(_List):
    """Runs modules one after another. They are named by position, or by an OrderedDict's keys."""

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], OrderedDict):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(args)

    def _part(self, items: list[tuple[str, Any]]) -> Self:
        return type(self)(OrderedDict(items))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_List):
    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, equals in itertools.groupby(map(repr, self)):
            count = len(list(equals))
            label = f"({first}-{first + count - 1}): {count} x" if count > 1 else f"({first}):"
            lines.append(f"{label} {text}")
            first += count
        return lines


class ModuleDict(_Dict):
    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


def _describe(parameters: Mapping[str, Any]) -> str:
    return "\n".join(
        f"({name}): Parameter containing: [{p.dtype} of size {'x'.join(map(str, p.shape))}]"
        for name, p in parameters.items()
        if p is not None
    )


class ParameterList(_List):
    """A plain tensor that is added becomes a Parameter."""

    _holds = "parameter"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def extra_repr(self) -> str:
        return _describe(self._items())


class ParameterDict(_Dict):
    """A plain tensor that is added becomes a Parameter."""

    _holds = "parameter"

    def __init__(
        self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def update(self, items: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        # PyTorch sorts a plain dict's keys here, which decides the order of the parameters.
        super().update(sorted(items.items()) if type(items) is dict else items)

    def extra_repr(self) -> str:
        return _describe(self._items())
