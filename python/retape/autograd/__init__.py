"""Gradients, and what is recorded for them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from retape import errors
from retape._C import Tensor, _autograd, zeros_like
from retape.autograd.grad_mode import enable_grad as enable_grad
from retape.autograd.grad_mode import inference_mode as inference_mode
from retape.autograd.grad_mode import no_grad as no_grad
from retape.autograd.grad_mode import set_grad_enabled as set_grad_enabled
from retape.autograd.graph import Node as Node

_Tensors: TypeAlias = Tensor | Sequence[Tensor]
_Seeds: TypeAlias = Tensor | Sequence[Tensor | None] | None


def _listed(tensors: _Seeds) -> list[Any]:
    if tensors is None:
        return []
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def grad(
    outputs: _Tensors,
    inputs: _Tensors,
    grad_outputs: _Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`. No tensor's .grad changes.

    An input that the outputs do not use is an error, unless `allow_unused` makes its gradient None
    or `materialize_grads` makes it zero.
    """
    if materialize_grads and allow_unused is False:
        raise errors.ValueError("grad: materialize_grads contradicts allow_unused=False")
    targets = _listed(inputs)
    if not targets:
        raise errors.ValueError("grad: there are no inputs")
    grads = _autograd.grad(
        _listed(outputs),
        targets,
        _listed(grad_outputs),
        retain_graph,
        create_graph,
        bool(allow_unused or materialize_grads),
    )
    if not materialize_grads:
        return grads
    return tuple(
        zeros_like(target, requires_grad=create_graph) if found is None else found
        for target, found in zip(targets, grads, strict=True)
    )


def backward(
    tensors: _Tensors,
    grad_tensors: _Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Adds the gradients of `tensors` to the .grad of the leaves that they were computed from."""
    roots = _listed(tensors)
    seeds = _listed(grad_tensors) or [None] * len(roots)
    if len(seeds) != len(roots):
        raise errors.ValueError(f"backward: got {len(seeds)} gradients for {len(roots)} tensors")
    for number, (root, seed) in enumerate(zip(roots, seeds, strict=True), 1):
        # The roots may share a part of the tape, so only the last frees it.
        root.backward(seed, retain_graph if number == len(roots) else True, create_graph)
