"""How the extension module is to watch an object."""

import enum
from typing import NamedTuple

from retape._compiler.parts import Parts

# These two are in the order of the enums in python/src/compile/plans.h. A VALUE may be a number, a
# container or a tensor underneath, an OBJECT is none of those, and a CONSTANT is its address.
Kind = enum.IntEnum("Kind", "VALUE OBJECT CONSTANT HOOKS OPTIMIZER", start=0)
Attributes = enum.IntEnum("Attributes", "NONE NAMED ALL", start=0)


class Plan(NamedTuple):
    kind: Kind = Kind.VALUE
    attributes: Attributes = Attributes.NONE  # which of an instance's are watched
    is_users: bool = False
    refusal: str | None = None
    parts: Parts | None = None
    # A function's cells and then its globals, or the attributes that are watched unmentioned.
    names: tuple[str, ...] | frozenset[str] | None = None
    ignored: tuple[str, ...] | None = None
    class_methods: tuple[str, ...] | None = None  # code that names one may reach the constructor
