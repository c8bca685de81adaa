"""Trees: tensors and other leaves in nested tuples, lists and dicts."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from retape import errors
from retape._C import Tensor


def leaves_of(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple | list | dict):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves_of(part)
    else:
        yield tree


def tensors_of(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves_of(tree) if isinstance(leaf, Tensor)]


def only_tensors(tree: Any, what: str) -> list[Tensor]:
    """The leaves, which must all be tensors. `what` opens the error's message."""
    leaves = list(leaves_of(tree))
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise errors.ValueError(f"{what} must hold only tensors, got {type(leaf).__name__}")
    return leaves


def map_tensors(replace: Callable[[Tensor], Any], tree: Any) -> Any:
    if isinstance(tree, Tensor):
        return replace(tree)
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        mapped.update((key, map_tensors(replace, part)) for key, part in tree.items())
        return mapped
    if not isinstance(tree, tuple | list):
        return tree
    parts = [map_tensors(replace, part) for part in tree]
    return tree._make(parts) if hasattr(tree, "_make") else type(tree)(parts)


def filled(model: Any, tensors: Iterable[Any]) -> Any:
    """The model with these in the places of its tensors. An iterator is left at the next one."""
    rest = iter(tensors)
    return map_tensors(lambda _: next(rest), model)


def matched(model: Any, given: Any, what: str, spreads: bool = False) -> Iterator[Any]:
    """For each tensor of `model`, what `given` has in its place.

    With `spreads`, a leaf of `given` stands for all that the model has there.
    """
    if not isinstance(given, tuple | list | dict):
        if spreads or not isinstance(model, tuple | list | dict):
            yield from (given for _ in tensors_of(model))
            return
    elif isinstance(given, dict):
        if isinstance(model, dict) and model.keys() == given.keys():
            for key, part in model.items():
                yield from matched(part, given[key], what, spreads)
            return
    elif isinstance(model, tuple | list) and len(model) == len(given):
        for part, its in zip(model, given, strict=True):
            yield from matched(part, its, what, spreads)
        return
    raise errors.ValueError(f"{what} has {_form(given)} where there is {_form(model)}")


def _form(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {list(tree)}"
    return f"a sequence of {len(tree)}" if isinstance(tree, tuple | list) else "one value"
