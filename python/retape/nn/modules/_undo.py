"""Taking back a load or a conversion that fails after it has begun."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from retape import errors
from retape._C import Tensor

if TYPE_CHECKING:
    from retape.nn.modules._members import Members


def _layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.device, tensor.shape, tensor.stride()


@contextlib.contextmanager
def undone_on_error(root: Members) -> Iterator[None]:
    """Puts back the attributes of all modules, and the memory and gradient of each tensor."""
    attributes = [vars(module) for module in root.modules()]
    held = [v for each in attributes for v in each.values() if type(v) in (list, dict, set)]
    containers: list[tuple[Any, Any]] = [(each, each.copy()) for each in (*attributes, *held)]
    tensors = [(t, t.detach(), t.grad) for t in (*root.parameters(), *root.buffers())]
    try:
        yield
    except BaseException:
        for container, items in containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(items)
        for tensor, data, grad in tensors:
            if _layout(tensor) != _layout(data):
                tensor.data = data
            tensor.grad = grad
        raise


@contextlib.contextmanager
def values_undone_on_error(root: Members) -> Iterator[None]:
    """Puts back the elements of each tensor and any extra state, of which it keeps a copy."""
    tensors = [
        (t.detach(), t._version, t.detach().clone()) for t in (*root.parameters(), *root.buffers())
    ]
    extras = []
    for module in root.modules():
        if module._overrides("set_extra_state"):
            # A module may have no extra state to give until its first load.
            with contextlib.suppress(Exception):
                extras.append((module, copy.deepcopy(module.get_extra_state())))
    try:
        yield
    except BaseException:
        for module, state in extras:
            module.set_extra_state(state)
        for data, version, values in tensors:
            if data._version != version:
                # An expanded buffer cannot be written to. Restoring its base restores it.
                with contextlib.suppress(errors.ShapeError):
                    data.copy_(values)
        raise
