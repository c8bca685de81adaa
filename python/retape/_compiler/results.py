"""Takes the result of a compiled function apart, so that a replay can make another like it."""

import collections
import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from retape._C import Tensor
from retape._compiler import origins, parts

Maker = Callable[[tuple[Tensor, ...]], Any]

_CONSTANTS = type(None), bool, int, float, complex, str


class Form(NamedTuple):
    description: str  # the same for two results only if they differ in nothing but their tensors
    tensors: list[Tensor]
    make: Maker  # it holds none of them


class _Unsupported(Exception):
    """Its argument says what the function returns."""


def form_of(result: object, reached: set[int]) -> Form | str:
    """Or the reason why there is none. `reached` has the ids of what the function was given."""
    reader = _Reader(reached)
    try:
        make = reader.read(result)
    except _Unsupported as error:
        return f"returns {error}"
    except RecursionError:
        return "returns containers that nest too deeply"
    return Form(" ".join(reader.words), reader.tensors, make)


def _dataclass_maker(cls: type, slots: list[Any], values: list[Maker], dict_of: Maker) -> Maker:
    def make(tensors: tuple[Tensor, ...]) -> object:
        made: object = object.__new__(cls)
        for slot, value in zip(slots, values, strict=True):
            slot.__set__(made, value(tensors))
        if attributes := dict_of(tensors):
            vars(made).update(attributes)
        return made

    return make


class _Reader:
    def __init__(self, reached: set[int]) -> None:
        self.words: list[str] = []
        self.tensors: list[Tensor] = []
        self._reached = reached

    def read(self, value: Any) -> Maker:
        cls = type(value)
        if isinstance(value, Tensor):
            if (cls is not Tensor or vars(value)) and id(value) not in self._reached:
                raise _Unsupported("a new tensor of a subclass, or one with attributes")
            self.words.append("tensor")
            self.tensors.append(value)
            return operator.itemgetter(len(self.tensors) - 1)
        if cls in _CONSTANTS:
            self.words.append(hex(value) if cls is int else ascii(value))
            return lambda tensors: value
        self.words.append(f"<{id(cls)}>")
        native = origins.native_base(cls)
        if native is tuple and not getattr(value, "__dict__", None):
            items = self._read_all(value)
            return lambda tensors: tuple.__new__(cls, [item(tensors) for item in items])

        # A replay makes a new container, which nothing else would hold.
        if id(value) in self._reached:
            raise _Unsupported(f"a {cls.__name__} that it was given, or the same one twice")
        self._reached.add(id(value))
        if cls is list:
            items = self._read_all(value)
            return lambda tensors: [item(tensors) for item in items]
        if cls in (dict, collections.OrderedDict) and not getattr(value, "__dict__", None):
            return self._read_dict(cls, value)
        if dataclasses.is_dataclass(cls) and native is object:
            slots = parts.slots_of(cls, native)
            if all(filled := parts.slot_values(slots, value)):
                values = self._read_all([item for (item,) in filled])
                dict_of = self._read_dict(dict, getattr(value, "__dict__", {}))
                return _dataclass_maker(cls, slots, values, dict_of)
        raise _Unsupported(
            f"a {cls.__name__}, and not tensors, numbers, strings and containers of those"
        )

    def _read_all(self, values: Any) -> list[Maker]:
        makers = [self.read(value) for value in values]
        self.words.append(";")
        return makers

    def _read_dict(self, cls: type, value: Any) -> Maker:
        pairs = list(zip(self._read_all(value), self._read_all(value.values()), strict=True))
        return lambda tensors: cls((key(tensors), item(tensors)) for key, item in pairs)
