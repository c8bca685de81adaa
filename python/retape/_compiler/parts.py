"""The state of the built-in and extension types that can be watched."""

import abc
import collections
import functools
import operator
import re
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

from retape import _C

# It gives more objects to watch, or a string that says why the object cannot be watched.
Parts = Callable[[Any], object]

LARGEST_ARRAY = 1 << 16  # bytes


def _get(*names: str) -> Parts:
    return operator.attrgetter(*names)


def _bytes(data: Any) -> object:
    if len(data) > LARGEST_ARRAY:
        return f"it reaches a buffer of more than {LARGEST_ARRAY} bytes"
    return (data.decode("latin-1"),)


def _array(array: Any) -> object:
    if array.dtype.hasobject or array.nbytes > LARGEST_ARRAY:
        return (
            f"it reaches a NumPy array of objects or of more than {LARGEST_ARRAY} bytes; "
            "make it a tensor first"
        )
    dtype = str(array.dtype) if array.dtype.names else array.dtype.str  # the first is slow
    return dtype, array.shape, array.strides, array.tobytes().decode("latin-1")


def _reduced(value: Any) -> object:
    return value.__reduce__()[1]


# The extension module reads those with None itself.
_KNOWN: dict[type, Parts | None] = {
    **dict.fromkeys([object, int, float, str, tuple, list, dict, set, frozenset]),
    **dict.fromkeys([_C.Tensor, _C.Generator, types.SimpleNamespace]),
    bytes: _bytes,
    bytearray: _bytes,
    complex: _get("real", "imag"),
    range: _get("start", "stop", "step"),
    slice: _get("start", "stop", "step"),
    property: _get("fget", "fset", "fdel"),
    staticmethod: _get("__func__"),
    classmethod: _get("__func__"),
    collections.OrderedDict: tuple,  # its order is not its dict's
    collections.defaultdict: _get("default_factory"),
    collections.deque: lambda items: (items.maxlen, *items),
    functools.partial: _get("func", "args", "keywords"),
    operator.itemgetter: _reduced,
    re.Pattern: _get("pattern", "flags"),
    types.BuiltinMethodType: _get("__name__", "__self__"),
    types.MethodWrapperType: _get("__name__", "__self__"),
    types.MappingProxyType: lambda mapping: tuple(mapping.items()),
    weakref.ref: lambda reference: (reference(),),
}

_CONSTANT = (
    type,
    types.ClassMethodDescriptorType,
    types.EllipsisType,
    types.GenericAlias,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.ModuleType,
    types.NotImplementedType,
    types.UnionType,
    types.WrapperDescriptorType,
    type(_C.zeros),
    type(vars(abc.ABC)["_abc_impl"]),
    type(vars(collections.namedtuple("Pair", "first"))["first"]),
)


def is_constant(cls: type) -> bool:
    """Whether an instance is told apart from others by its address."""
    if cls.__module__ == "typing" or issubclass(cls, _CONSTANT):
        return True
    numpy = sys.modules.get("numpy")
    return numpy is not None and cls in (numpy.ufunc, type(numpy.sum))


def parts_of(native: type) -> Parts | None:
    """Raises KeyError for a type whose state is hidden."""
    if numpy := sys.modules.get("numpy"):
        if issubclass(native, numpy.ndarray | numpy.generic):
            return _array
        if issubclass(native, numpy.dtype):
            return lambda dtype: (str(dtype),)
    return _KNOWN[native]


def slots_of(cls: type, native: type) -> list[Any]:
    """The descriptors of the slots that a class adds to its native base."""
    return [
        member
        for base in cls.__mro__
        if base not in native.__mro__
        for member in vars(base).values()
        if isinstance(member, types.MemberDescriptorType)
    ]


def slot_values(slots: list[Any], value: object) -> tuple[tuple[Any, ...], ...]:
    """A tuple for each slot, which is empty if the slot is."""
    values: list[tuple[Any, ...]] = []
    for slot in slots:
        try:
            values.append((slot.__get__(value),))
        except AttributeError:
            values.append(())
    return tuple(values)
