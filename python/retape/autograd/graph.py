"""A look at the tape, and at what it saves."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from retape._C import Tensor, _autograd, _checks, _scopes
from retape.autograd._arguments import as_tuple


class Node:
    """One step on the tape, and a tensor's grad_fn. Its class is named after the op."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._address = _autograd.node_address(handle)

    @staticmethod
    def _of(handle: Any) -> Node | None:
        return None if handle is None else _class_for(_autograd.node_name(handle))(handle)

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """For each input, the node that its gradient goes to and which of that node's results."""
        edges = _autograd.node_edges(self._handle)
        return tuple((Node._of(handle), output) for handle, output in edges)

    def __eq__(self, other: object) -> bool:
        return self._address == other._address if isinstance(other, Node) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._address)

    def __repr__(self) -> str:
        return f"<{self.name()} object at {self._address:#x}>"


@functools.cache
def _class_for(op: str) -> type[Node]:
    words = "".join(word[:1].upper() + word[1:] for word in op.split("_"))
    return type(f"{words}Backward0" if op else "AccumulateGrad", (Node,), {})


def to_dot(
    results: Tensor | Sequence[Tensor],
    names: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] = (),
) -> str:
    """The tape in Graphviz's language. `names` labels tensors, such as named_parameters()."""
    return _checks.to_dot(as_tuple(results), list(dict(names).items()))


class saved_tensors_hooks:
    """Inside it, ops keep `pack_hook(tensor)`, and backward gets `unpack_hook` of that."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self._pack = lambda tensor: functools.partial(unpack_hook, pack_hook(tensor))

    def __enter__(self) -> None:
        _scopes.enter_saved_tensor_hooks(self._pack)

    def __exit__(self, *exception: object) -> None:
        _scopes.leave_saved_tensor_hooks()
