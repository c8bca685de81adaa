"""Writes the type stubs of retape._C into a folder, from the signatures that the module parses."""

import inspect
import keyword
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from retape import _C, _types

HEADER = """\
# Written by python/write_stubs.py.
# mypy: disable-error-code="misc, overload-cannot-match, overload-overlap, override"
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, overload

from retape import _types, return_types
from retape._streams import Stream
from retape.autograd.graph import Node
from retape.utils.hooks import RemovableHandle
"""

BUILTINS = {"bool", "bytes", "complex", "dict", "float", "int", "str", "tuple", "type"}
TYPES = {"Int", "Float", "Number", "Operand", "DeviceLike", "DTypeLike"} | {
    name for name, value in vars(_types).items() if getattr(value, "__module__", "") == "retape"
}
CONSTANTS = {name for name, value in vars(_types).items() if isinstance(value, _types._Constant)}
SKIPPED = {"__dict__", "__doc__", "__init_subclass__", "__module__", "__new__", "__weakref__"}


def qualified(expression: str) -> str:
    """Spells names so that a method such as Tensor.float cannot hide them."""

    def spell(match: re.Match[str]) -> str:
        name = match[0]
        if name in BUILTINS:
            return f"builtins.{name}"
        return f"_types.{name}" if name in TYPES | CONSTANTS else name

    return re.sub(r"(?<![\w.'])\w+", spell, expression)


def parameter(text: str) -> str:
    name, colon, rest = text.partition(": ")
    if name == "self":
        return name
    if keyword.iskeyword(name):
        return f"{name}_: {qualified(rest)}, /"
    return name + colon + qualified(rest)


def spellings(signature: str) -> Iterator[str]:
    """A starred parameter of the extension's takes one sequence or loose items: two overloads."""
    starred = re.search(r"\*(\w+): Sequence\[(\w+)\]( = \(\))?(, )?", signature)
    if not starred:
        yield signature
        return
    name, item, _, comma = starred.groups("")
    before, after = signature[: starred.start()], signature[starred.end() :]
    yield f"{before}{name}: Sequence[{item}]{comma and ', *, '}{after}"
    yield f"{before}*{name}: {item}{comma}{after}"


def takes_out(function: Any, result: str) -> bool:
    """Any function of tensors does, though no signature of the module says so."""
    name = function.__qualname__
    is_plain = not isinstance(function, FunctionType) and "." not in name and name[-1] != "_"
    return is_plain and (result == "Tensor" or result.startswith("return_types."))


def signatures(function: Any) -> list[str]:
    if isinstance(function, FunctionType):
        # Its annotations are strings, which print in quotes.
        texts = [str(inspect.signature(function)).replace("'", "")]
    else:
        lines = function.__doc__.splitlines()
        texts = [text for line in lines for text in spellings(line[line.index("(") :])]
    results = []
    for text in texts:
        parameters, result = text[1:].split(") -> ")
        listed = re.split(r", (?![^\[]*\])", parameters)
        if takes_out(function, result):
            listed += [] if "*" in parameters else ["*"]
            listed.append(
                f"out: {'Tensor' if result == 'Tensor' else 'Sequence[Tensor]'} | None = None"
            )
        results.append(f"({', '.join(map(parameter, listed))}) -> {qualified(result)}")
    return results


def describe(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, ModuleType):
        yield f"from retape._C import {name} as {name}"
    elif isinstance(value, type):
        yield f"class {name}:"
        yield from (f"    {line}" for line in describe_members(value))
        yield "    def __hash__(self) -> builtins.int: ..."
    elif isinstance(value, property):
        yield "@property"
        yield f"def {name}{signatures(value.fget)[0]}: ..."
        if value.fset:
            yield f"@{name}.setter"
            yield f"def {name}{signatures(value.fset)[0]}: ..."
    elif callable(value):
        overloads = signatures(value)
        for signature in overloads:
            if len(overloads) > 1:
                yield "@overload"
            yield f"def {name}{signature}: ..."
    else:
        yield f"{name}: {qualified(type(value).__name__)}"


def describe_members(scope: Any) -> Iterator[str]:
    for name, value in sorted(vars(scope).items()):
        is_hidden = name.startswith("__") if isinstance(scope, ModuleType) else name in SKIPPED
        if not is_hidden and name != "_Function":
            yield from describe(name, value)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, value in vars(_C).items():
        if isinstance(value, ModuleType):
            lines = [HEADER + "from retape._C import Generator, Tensor", *describe_members(value)]
            (folder / f"{name}.pyi").write_text("\n".join(lines) + "\n")
    (folder / "__init__.pyi").write_text("\n".join([HEADER, *describe_members(_C)]) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
