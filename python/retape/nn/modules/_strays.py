"""Finding the layers and parameters that a module holds in a plain list, tuple, set or dict."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any, TypeVar

from retape import errors
from retape.nn.modules._hooks import Hooks
from retape.nn.modules._members import Members, join
from retape.nn.parameter import Parameter

_Item = TypeVar("_Item")

# By id, since a subclass need not be hashable.
all_modules: weakref.WeakValueDictionary[int, Members] = weakref.WeakValueDictionary()


class Unlisted(list[_Item]):
    """A list of layers that its module is not to train, save, move or switch to eval."""


def _held(module: Members) -> Iterator[tuple[str, Members | Parameter]]:
    """What is in the module's plain containers, at any depth, and under which attribute."""
    containers = list, tuple, set, dict
    pending = [(name, v) for name, v in vars(module).items() if isinstance(v, containers)]
    seen = set()
    while pending:
        name, container = pending.pop()
        if id(container) in seen or isinstance(container, (Unlisted, Hooks)):
            continue
        seen.add(id(container))
        for item in container.values() if isinstance(container, dict) else container:
            if isinstance(item, containers):
                pending.append((name, item))
            elif isinstance(item, (Members, Parameter)):
                yield name, item


def _members_of(modules: list[Any]) -> set[int]:
    return {id(vars(m).get(name)) for m in modules for name in list(vars(m).get("_kinds", ()))}


def _is_neglected(item: Members | Parameter, root: Members, listed: set[int]) -> bool:
    """Whether it has something to train or to switch off that `root` does not list."""
    if isinstance(item, Parameter):
        return item.requires_grad
    modules = list(item.modules())
    if any(module is root for module in modules):
        return False
    return any(p.requires_grad and id(p) not in listed for p in item.parameters()) or any(
        module._drops_out and module.training and id(module) not in listed for module in modules
    )


def check_for_strays(root: Members) -> None:
    """Raises if `root` or a descendant holds a layer or parameter that no module lists."""
    unchecked = [(path, m) for path, m in root.named_modules() if not m._is_checked]
    held = [(join(path, name), item) for path, m in unchecked for name, item in _held(m)]
    if held:
        listed = _members_of(list(root.modules()))
        held = [(n, x) for n, x in held if id(x) not in listed and _is_neglected(x, root, listed)]
    if held:
        # A plain list is also how one refers to a layer of another model without adopting it.
        elsewhere = _members_of([m for ref in all_modules.valuerefs() if (m := ref()) is not None])
        for name, item in held:
            if id(item) not in elsewhere:
                kind = "Parameter" if isinstance(item, Parameter) else "Module"
                raise errors.ValueError(
                    f"{type(root).__name__}.{name} is a plain container, so the "
                    f"{type(item).__name__} in it would never be trained, saved or switched to "
                    f"eval; use nn.{kind}List or nn.{kind}Dict, or nn.Unlisted if that is meant"
                )
    for _, module in unchecked:
        vars(module)["_is_checked"] = True
