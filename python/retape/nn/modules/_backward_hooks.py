"""Functions that see the gradients of a module's outputs and inputs.

Both pass through a gate, which is an op that copies them and hands their gradients to the hooks.
"""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from retape import _C, errors
from retape._C import Tensor
from retape.autograd.function import Function

Grads = tuple[Tensor | None, ...]


class _Gate(Function):
    """It copies, since a result that shared its input's memory could not be written to in place."""

    @staticmethod
    def forward(ctx: Any, on_grads: Any, materializes: bool, *tensors: Tensor) -> Any:
        ctx.on_grads = on_grads
        ctx.set_materialize_grads(materializes)
        return tuple(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        return None, None, *ctx.on_grads(grads)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        return tuple(None if tangent is None else tangent.clone() for tangent in tangents[2:])

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *arguments: Any) -> Any:
        return _Gate.apply(*arguments), in_dims[2:]


def _on_all(
    on_grads: Callable[[Grads], Grads], count: int, places: list[int], grads: Grads
) -> list[Tensor | None]:
    """A hook gets None for each value that has not passed through the gate."""
    given = dict(zip(places, grads, strict=True))
    replaced = on_grads(tuple(given.get(place) for place in range(count)))
    return [replaced[place] for place in places]


def _gated(
    values: Sequence[Any], on_grads: Callable[[Grads], Grads], materializes: bool
) -> dict[int, Tensor]:
    """The copies of the values that require grad, by their positions."""
    places = [i for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]
    if not places:
        return {}
    spread = functools.partial(_on_all, on_grads, len(values), places)
    copies = _Gate.apply(spread, materializes, *(values[place] for place in places))
    return dict(zip(places, copies, strict=True))


class _Gradients:
    """What the gates of one call share. The tape holds it, so it holds none of their tensors."""

    def __init__(self, module: Any, args: tuple[Any, ...]) -> None:
        self._module = module
        self._hooks = list(module._backward_hooks.values())
        self._input_count = len(args)
        # As in PyTorch, a tensor that requires no grad has zeros beside the inputs that do.
        self._zeros = {
            place: x.new_zeros(()).expand(x.shape)
            for place, x in enumerate(args)
            if isinstance(x, Tensor) and not x.requires_grad
        }
        self._of_outputs: Grads | None = None
        self.has_inputs = False

    def _replaced(self, grads: Grads, is_early: bool, *more: Grads) -> Grads:
        for hook in self._hooks:
            result = (
                hook.function(self._module, grads, *more) if hook.is_early == is_early else None
            )
            if result is None:
                continue
            if not isinstance(result, tuple | list) or len(result) != len(grads):
                raise errors.AutogradError(
                    f"a backward hook of this {type(self._module).__name__} must return None or a "
                    f"tuple of as many gradients as it got, which is {len(grads)}"
                )
            grads = tuple(result)
        return grads

    def at_outputs(self, grads: Grads) -> Grads:
        grads = self._replaced(grads, True)
        if self.has_inputs:
            self._of_outputs = grads
        elif any(g is not None for g in self._replaced((None,) * self._input_count, False, grads)):
            raise errors.AutogradError(
                f"a backward hook of this {type(self._module).__name__} returned a gradient, but "
                "no input requires grad"
            )
        return grads

    def at_inputs(self, grads: Grads) -> Grads:
        # The backward of a backward reaches the inputs without coming through the outputs.
        of_outputs, self._of_outputs = self._of_outputs, None
        if of_outputs is None:
            return grads
        return self._replaced(_with(grads, self._zeros), False, of_outputs)


def _with(values: Iterable[Any], others: dict[int, Tensor]) -> tuple[Any, ...]:
    return tuple(others.get(place, value) for place, value in enumerate(values))


def call_through_gates(
    module: Any, args: tuple[Any, ...], call: Callable[[tuple[Any, ...]], Any]
) -> Any:
    """`call(args)`, with the module's backward hooks on the tape around it."""
    if not _C.is_grad_enabled():
        return call(args)
    gradients = _Gradients(module, args)
    inputs = _gated(args, gradients.at_inputs, True)
    gradients.has_inputs = bool(inputs)
    versions = [copy._version for copy in inputs.values()]
    result = call(_with(args, inputs))

    results = result if isinstance(result, tuple) else (result,)
    if not isinstance(result, Tensor | tuple):
        name = type(module).__name__
        message = f"the backward hooks of this {name} will not run: it returned no tensor or tuple"
        warnings.warn(message, stacklevel=4)
    outputs = _with(results, _gated(results, gradients.at_outputs, False))
    # What the module wrote to the copy of an input was meant for the input.
    for (place, copy), version in zip(inputs.items(), versions, strict=True):
        if copy._version != version:
            returned = (new for old, new in zip(results, outputs, strict=True) if old is copy)
            args[place].copy_(next(returned, copy))
    if not isinstance(result, tuple):
        return outputs[0]
    return type(result)(*outputs) if hasattr(result, "_fields") else type(result)(outputs)
