"""Whose code a module is, and whether it can be left out of a replay."""

import enum
import os
import pathlib
import sys
from collections.abc import Mapping
from typing import Any


class Origin(enum.Enum):
    USER = enum.auto()  # its code and its globals are watched
    PURE = enum.auto()  # its results depend on its arguments alone
    IMPURE = enum.auto()  # it may read or change the world: clocks, files, random numbers
    FOREIGN = enum.auto()  # an installed library that nothing is known of


# The rest of the standard library counts as impure.
_PURE_STANDARD = set(
    "__future__ abc argparse array bisect builtins cmath collections collections_abc contextlib "
    "copy copyreg dataclasses enum fractions functools heapq inspect itertools json keyword math "
    "numbers operator re reprlib sre statistics string struct textwrap types typing warnings "
    "weakref weakrefset".split()
)
IMPURE_IN = {
    "builtins": set("__import__ breakpoint eval exec globals input open print".split()),
    "numpy": set(
        "fromfile genfromtxt load loadtxt random save savetxt savez savez_compressed".split()
    )
    | {"memmap"},
}
IMPURE_IN_PATH = set(dir(pathlib.Path)) - set(dir(pathlib.PurePath))

_STANDARD_FOLDER = os.path.dirname(os.__file__)
_IMMUTABLE, _ON_HEAP = 1 << 8, 1 << 9


def package_of(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


def origin_of(scope: Mapping[str, Any], own_package: str) -> Origin:
    """Of a module, given its globals. `own_package` is the user's even if it is installed."""
    name, path = scope.get("__name__"), scope.get("__file__") or ""
    package = package_of(name)
    if package in ("retape", "numpy"):
        return Origin.IMPURE if f"{name}.".startswith("numpy.random.") else Origin.PURE
    if package == "__main__":
        return Origin.USER
    if {"site-packages", "dist-packages"} & set(path.split(os.sep)):
        if package == "typing_extensions":
            return Origin.PURE
        return Origin.USER if package == own_package else Origin.FOREIGN
    if package in sys.stdlib_module_names and (not path or path.startswith(_STANDARD_FOLDER)):
        is_pure = package in _PURE_STANDARD or package.removeprefix("_") in _PURE_STANDARD
        return Origin.PURE if is_pure else Origin.IMPURE
    return Origin.USER


def is_impure_member(value: object) -> bool:
    """Whether it is one of the few impure functions of a package that counts as pure."""
    package = package_of(getattr(value, "__module__", None))
    return getattr(value, "__name__", None) in IMPURE_IN.get(package, ())


def scope_of(module: object) -> Mapping[str, Any]:
    """The globals of the module of that name."""
    return getattr(sys.modules.get(str(module)), "__dict__", None) or {"__name__": module}


def origin_of_class(cls: type, own_package: str) -> Origin:
    scope = scope_of(cls.__module__)
    origin = origin_of(scope, own_package)
    if not is_written_in_python(cls):
        return Origin.FOREIGN if origin is Origin.USER else origin
    # One that exec, type or make_dataclass made names a module of which it is no part.
    is_there = cls.__qualname__.partition(".")[0] in scope
    return origin if is_there or package_of(cls.__module__) == "retape" else Origin.USER


def is_written_in_python(cls: type) -> bool:
    """Whether all that it adds to its base is in `__dict__` and `__slots__`."""
    base = cls.__base__
    if base is None or cls.__flags__ & (_IMMUTABLE | _ON_HEAP) != _ON_HEAP:
        return False
    adds_dict = not base.__dictoffset__ and (cls.__dictoffset__ > 0 or cls.__itemsize__ > 0)
    adds_weak_list = not base.__weakrefoffset__ and cls.__weakrefoffset__ > 0
    room = base.__basicsize__ + 8 * (adds_dict + adds_weak_list)
    return "__slots__" in vars(cls) or cls.__basicsize__ <= room


def native_base(cls: type) -> type:
    """The nearest base that is not written in Python."""
    while is_written_in_python(cls) and cls.__base__:
        cls = cls.__base__
    return cls
