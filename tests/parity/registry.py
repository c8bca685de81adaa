"""The ops in retape's registry.

They are read from docs/ops.md, which is generated from the registry and which a test keeps current.
Its tables hold the ops that a user can call, and leave out those that appear only on the tape.
"""

import re
from functools import cache
from pathlib import Path

_OP_REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "ops.md"


@cache
def registered_families() -> dict[str, str]:
    """The family of each op, by the op's name in the registry."""
    families = {}
    for section in _OP_REFERENCE.read_text().split("\n## ")[1:]:
        family = section.partition("\n")[0].lower()
        for op in re.findall(r"^\| (\w+) \|.*`", section, flags=re.MULTILINE):
            families[op] = family
    return families


@cache
def registered_kinds() -> dict[str, str]:
    """Whether each op is "composed" or a "view", or has its "own backward" or "no derivative"."""
    return dict(re.findall(r"^\| (\w+) \|.*`.*\| ([a-z ]+) \|$", _OP_REFERENCE.read_text(), re.M))
