"""The names that a function's code uses."""

import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

ANY_NAME = "*"

_GLOBAL_OPS = {"DELETE_GLOBAL", "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"}
_GLOBAL_OPS |= {"LOAD_FROM_DICT_OR_GLOBALS"}
_PADDING = {"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL"}
_TAKE_A_NAME = {"delattr", "getattr", "hasattr", "setattr"}

# The rest of a call such as `getattr(self.config, "scale", None)`, as the names of its ops.
_VARIABLE = r"LOAD_(FAST|FAST_BORROW|FAST_CHECK|DEREF|GLOBAL) (LOAD_ATTR )*"
_WITH_LITERAL_NAME = re.compile(
    f"{_VARIABLE}LOAD_CONST (LOAD_CONST |LOAD_SMALL_INT |{_VARIABLE})?CALL "
)


class Names(NamedTuple):
    """Those of a code object and of all the code within it."""

    variables: tuple[str, ...]  # globals and builtins
    attributes: frozenset[str]  # with ANY_NAME if it may compute one
    imports: tuple[tuple[int, str], ...]  # each module's level and name


def _words_in(constant: object) -> Iterator[str]:
    """A string may name an attribute, for getattr, a pattern or str.format."""
    if isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _words_in(item)
    elif isinstance(constant, str) and (constant.isidentifier() or "{" in constant):
        yield from re.findall(r"\w+", constant)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def names_in(outermost: CodeType) -> Names:
    variables: dict[str, None] = {}
    attributes: set[str] = set()
    imports = []
    for code in _with_inner(outermost):
        attributes.update(_words_in(code.co_consts))
        ops = [op for op in dis.get_instructions(code) if op.opname not in _PADDING]
        for position, op in enumerate(ops):
            if op.opname in _GLOBAL_OPS:
                variables[op.argval] = None
            elif op.opname == "IMPORT_NAME":
                imports.append((ops[position - 2].argval, op.argval))
            elif op.opcode in dis.hasname:
                attributes.add(op.argval)
            elif op.opname == "MATCH_CLASS" and op.arg:
                attributes.add(ANY_NAME)
            if op.opcode in dis.hasname and op.argval in _TAKE_A_NAME:
                following = "".join(f"{next.opname} " for next in ops[position + 1 : position + 12])
                if not _WITH_LITERAL_NAME.match(following):
                    attributes.add(ANY_NAME)
    return Names(tuple(variables), frozenset(attributes), tuple(imports))
