"""Forward mode: each op computes a directional derivative beside its result."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from retape._C import Tensor, _scopes, _transforms


class UnpackedDualTensor(NamedTuple):
    """The two parts of a dual tensor."""

    primal: Tensor
    tangent: Tensor | None


@contextlib.contextmanager
def dual_level() -> Iterator[None]:
    """Inside it, tensors on this thread can have tangents. Levels can be nested."""
    _scopes.enter_dual_level()
    try:
        yield
    finally:
        _scopes.leave_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor) -> Tensor:
    """A view of `tensor` that has this tangent in the innermost level."""
    return _transforms.make_dual(tensor, tangent)


def unpack_dual(tensor: Tensor) -> UnpackedDualTensor:
    """A view without the tangent of the innermost level, and that tangent or None."""
    return UnpackedDualTensor(*_transforms.unpack_dual(tensor))
