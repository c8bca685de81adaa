"""The Python objects that files hold besides tensors, numbers, strings, lists, tuples and dicts.

The extension module asks here for each of them. A file can name any class, but only those listed
here are ever called, and none of them runs code of the file's choosing.
"""

import argparse
import collections
import copyreg
import datetime
import pathlib
import sys
import types
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from retape import _C, _types
from retape._C import Tensor
from retape._flat import StateDict
from retape._unreadable import Unreadable as Unreadable
from retape.nn.parameter import Parameter as Parameter

_CLASSES: dict[str, type] = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module, names in [
        (sys.modules["builtins"], "bytearray complex frozenset range set slice"),
        (argparse, "Namespace"),
        (collections, "Counter OrderedDict defaultdict deque"),
        (datetime, "date datetime time timedelta timezone"),
        (pathlib, "PosixPath PurePosixPath PureWindowsPath"),
        (types, "SimpleNamespace"),
    ]
    for name in names.split()
} | {"torch.Size": _types.Size, "torch.device": _types.device}

# What stands for itself. The classes are those that a defaultdict usually has.
_GLOBALS: dict[str, object] = {
    f"torch.{repr(constant).removeprefix('retape.')}": constant
    for constant in (*_types.DTYPES, _types.contiguous_format, _types.channels_last)
} | {
    f"{cls.__module__}.{cls.__name__}": cls
    for cls in (bool, dict, float, int, list, set, str, tuple, Counter, OrderedDict, deque)
}

# How a subclass becomes its plain type, whatever it has overridden.
_PLAIN: dict[Any, Any] = {
    Mapping: dict,
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: bytes.__bytes__,
    **{cls: cls for cls in (list, tuple, set, frozenset)},
}

_CLASS_NAMES = {cls: name for name, cls in _CLASSES.items()}
_GLOBAL_NAMES = {id(value): name for name, value in _GLOBALS.items()}


# ---- Saving


def _as_call(
    name: str, arguments: Any, state: Any = None, items: Any = (), pairs: Any = ()
) -> tuple[Any, ...]:
    return "object", name, tuple(arguments), list(items or ()), dict(pairs or ()), state


def _numpy_apart(value: Any, np: Any) -> tuple[Any, ...] | None:
    if value is np.ndarray:
        return "global", "numpy.ndarray"
    if isinstance(value, np.dtype) and value.kind != "T":
        return _as_call("numpy.dtype", *value.__reduce__()[1:])
    if not isinstance(value, np.ndarray | np.generic):
        return None
    if hasattr(value, "filled"):
        return "refused", "is masked; save its filled() form"
    if isinstance(value, np.ndarray) and not type(value).__module__.startswith("numpy"):
        return None  # Another library's subclass may have units, which would be lost.
    array, is_scalar = np.asarray(value, order="C"), isinstance(value, np.generic)
    if array.dtype.kind in "biufcSU":
        data = array.reshape(-1).view(np.uint8)
        return "array", array.dtype.str, array.shape, is_scalar, _C.from_numpy(data)
    function, *rest = (value if is_scalar else array).__reduce__()
    return _as_call(f"numpy._core.multiarray.{function.__name__}", *rest)


def take_apart(value: Any) -> tuple[Any, ...]:
    """A tag and the parts of a value. A subclass of a plain type is saved as that type."""
    if isinstance(value, Unreadable):
        return "refused", f"would be lost, so delete it first: {value!r}"
    if id(value) in _GLOBAL_NAMES:
        return "global", _GLOBAL_NAMES[id(value)]
    if isinstance(value, _types.device):
        index = () if value.index is None else (value.index,)
        return _as_call("torch.device", (value.type, *index))
    if isinstance(value, _types.Size):
        return _as_call("torch.Size", [tuple(value)])
    if name := _CLASS_NAMES.get(type(value)):
        function, arguments, *rest = value.__reduce_ex__(4)
        is_new = function is copyreg.__newobj__  # type: ignore[attr-defined]
        return _as_call(name, arguments[is_new:], *rest)
    if "numpy" in sys.modules and (parts := _numpy_apart(value, sys.modules["numpy"])):
        return parts
    if isinstance(value, StateDict):
        return "plain", value.metadata | dict(value)
    for base, as_plain in _PLAIN.items():
        if isinstance(value, base):
            if lost := _own_attribute(value):
                return (
                    "refused",
                    f"is a {type(value).__name__}, and would lose its attribute {lost}",
                )
            return "plain", as_plain(value)
    kind = type(value).__name__
    return "refused", f"is a {kind}, which only running code could load; {_advice(value)}"


def _own_attribute(value: Any) -> str | None:
    """Many mappings show their items as attributes too, or hold them in one, and those are kept."""
    kept = set(value) if isinstance(value, Mapping) else set()
    if isinstance(value, collections.UserDict | collections.ChainMap):
        kept |= {"data", "maps"}
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    return next((name for name in names if name[:1] != "_" and name not in kept), None)


def _advice(value: Any) -> str:
    if hasattr(value, "__array__"):
        return "save numpy.asarray of it"
    for state in "state_dict()", "get_state()", "getstate()", "bit_generator.state":
        if hasattr(value, state.removesuffix("()").partition(".")[0]):
            return f"save its {state}"
    if isinstance(value, types.MethodType):
        return "call it, and save its result"
    return (
        "save a list of its items" if isinstance(value, Iterable) else "save its fields in a dict"
    )


# ---- Loading


def _numpy_dtype(arguments: Any, state: Any) -> Any:
    """Without NumPy's __setstate__, which trusts a file to say where an element has pointers."""
    import numpy as np

    _, order, subarray, names, fields, size, _, _, *more = state
    code = arguments[0]
    if subarray is not None:
        return np.dtype(subarray)
    if names is not None:
        formats, offsets = ([fields[name][i] for name in names] for i in (0, 1))
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    if code in ("M8", "m8"):
        unit, count, *_ = more[0][1]
        code += "" if unit == b"generic" else f"[{count}{unit.decode()}]"
    return np.dtype(order + code)


def _numpy_array(arguments: Any, state: Any) -> Any:
    import numpy as np

    _, shape, dtype, is_fortran, data = state
    if dtype.hasobject:
        return np.fromiter(data, dtype, len(data)).reshape(shape)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C").copy("K")


def _numpy_scalar(arguments: Any, state: Any) -> Any:
    return _numpy_array((), (1, (), arguments[0], False, arguments[1]))[()]


def _numpy_buffer(arguments: Any, state: Any) -> Any:
    """Protocol 5 gives the shape of the dims as they lie in memory, and perhaps their order."""
    data, dtype, shape, order, *axes = arguments
    stored = _numpy_array((), (1, shape, dtype, order == "F", data))
    return stored.transpose(*axes) if order == "K" else stored


_NUMPY: dict[str, Callable[[Any, Any], Any]] = {
    "numpy.dtype": _numpy_dtype,
    "numpy._core.multiarray._reconstruct": _numpy_array,
    "numpy._core.multiarray.scalar": _numpy_scalar,
    "numpy._core.numeric._frombuffer": _numpy_buffer,
}


def _listed_name(name: str) -> str:
    """Some classes have moved between releases, and only Windows can make a WindowsPath."""
    name = name.replace("numpy.core.", "numpy._core.").replace("pathlib._local.", "pathlib.")
    return name.replace("pathlib.WindowsPath", "pathlib.PureWindowsPath")


def can_call(name: str) -> bool:
    return _listed_name(name) in _CLASSES or _listed_name(name) in _NUMPY


def call(name: str, arguments: Any, items: list[Any], entries: dict[Any, Any], state: Any) -> Any:
    name = _listed_name(name)
    if name in _NUMPY:
        return _NUMPY[name](arguments, state)
    # Given anything else, bytearray would take the size or run the codec that the file names.
    if name == "builtins.bytearray" and arguments and not isinstance(arguments[0], bytes):
        arguments = (arguments[0], "latin-1")  # as Python 2 pickled it
    value = _CLASSES[name](*arguments)
    if items:
        (value.update if isinstance(value, set) else value.extend)(items)
    for key, item in entries.items():
        value[key] = item
    if state:
        vars(value).update(state)
    return value


def global_named(name: str) -> object | None:
    return _GLOBALS.get(name)


def array(descr: str, shape: Any, is_fortran: bool, is_scalar: bool, data: Tensor) -> Any:
    import numpy as np

    if data.numel() == 0:
        result = np.zeros(shape, descr)
    else:
        result = np.ndarray(shape, descr, data.numpy(), order="F" if is_fortran else "C")
    return result[()] if is_scalar else result
