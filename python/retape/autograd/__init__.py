"""Gradients, and what is recorded for them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from retape import errors
from retape._C import Tensor, _autograd
from retape.autograd import forward_ad as forward_ad
from retape.autograd import function as function
from retape.autograd import functional as functional
from retape.autograd import graph as graph
from retape.autograd.anomaly_mode import detect_anomaly as detect_anomaly
from retape.autograd.anomaly_mode import set_detect_anomaly as set_detect_anomaly
from retape.autograd.function import Function as Function
from retape.autograd.grad_mode import enable_grad as enable_grad
from retape.autograd.grad_mode import inference_mode as inference_mode
from retape.autograd.grad_mode import no_grad as no_grad
from retape.autograd.grad_mode import set_grad_enabled as set_grad_enabled
from retape.autograd.gradcheck import GradcheckError as GradcheckError
from retape.autograd.gradcheck import GradcheckNote as GradcheckNote
from retape.autograd.gradcheck import GradcheckReport as GradcheckReport
from retape.autograd.gradcheck import gradcheck as gradcheck
from retape.autograd.gradcheck import gradcheck_report as gradcheck_report
from retape.autograd.gradcheck import gradgradcheck as gradgradcheck
from retape.autograd.graph import Node as Node
from retape.autograd.graph import to_dot as to_dot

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
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`. No tensor's .grad changes.

    An input that the outputs do not use is an error, unless `allow_unused` makes its gradient None
    or `materialize_grads` makes it zero. With `is_grads_batched`, each of `grad_outputs` is a stack
    of gradients, and so is each result.
    """
    if materialize_grads and allow_unused is False:
        raise errors.ValueError("grad: materialize_grads contradicts allow_unused=False")
    targets = _listed(inputs)
    if not targets:
        raise errors.ValueError("grad: there are no inputs")
    roots, seeds = _listed(outputs), _listed(grad_outputs)
    flags = create_graph, bool(allow_unused), materialize_grads, is_grads_batched
    return _autograd.grad(roots, targets, seeds, retain_graph, *flags)


def backward(
    tensors: _Tensors,
    grad_tensors: _Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: _Tensors | None = None,
) -> None:
    """Adds the gradients of `tensors` to the .grad of their leaves, or of `inputs` alone."""
    if inputs is not None and not _listed(inputs):
        raise errors.ValueError("backward: there are no inputs")
    roots, seeds = _listed(tensors), _listed(grad_tensors)
    _autograd.backward(roots, seeds, retain_graph, create_graph, _listed(inputs))
