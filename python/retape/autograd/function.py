"""Ops with a backward of one's own."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from retape import errors
from retape._C import Tensor, _callbacks, _scopes
from retape._types import dtype
from retape.autograd._arguments import Places, tensors_in

_Backward = TypeVar("_Backward", bound=Callable[..., Any])


class FunctionCtx:
    """What a Function's forward leaves for its backward. Plain values can be set as attributes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: Sequence[Tensor | None] = ()
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._materializes = True
        self._saved: tuple[Tensor, ...] | None = None
        self._outputs = Places(())
        self._autocast: dict[str, dtype | None] = {}

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._to_save = tensors

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Says that forward writes to these inputs and returns them."""
        self._dirty = inputs

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        self._constant = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, backward gets None instead of zeros for an output that was not used."""
        self._materializes = value

    @property
    def saved_tensors(self) -> tuple[Tensor, ...]:
        if self._saved is None:
            raise errors.AutogradError("saved_tensors: they can be read only inside backward")
        return self._saved


@contextlib.contextmanager
def _autocast_to(dtypes: dict[str, dtype | None]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for kind, narrow in dtypes.items():
            if narrow is not None:
                _scopes.enter_autocast(kind, narrow, True)
                stack.callback(_scopes.leave_autocast)
        yield


def once_differentiable(backward: _Backward) -> _Backward:
    """Marks a backward that the tape cannot follow, so that create_graph raises an error."""
    backward.__dict__["_once_differentiable"] = True
    return backward


class Function:
    """Subclass it with a static forward and backward, and call `apply`.

    forward takes a FunctionCtx first, unless there is a static setup_context(ctx, inputs, output).
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., Any]

    @classmethod
    def apply(cls, *args: Any) -> Any:
        call = _Call(cls, Places(args))
        once = getattr(getattr(cls, "backward", None), "_once_differentiable", False)
        backward = functools.partial(_run_backward, cls, call.inputs)
        results = _callbacks.apply(cls.__name__, call.forward, backward, tensors_in(args), once)
        outputs = call.outputs.filled(results)
        return tuple(outputs) if call.returns_tuple else outputs[0]


class _Call:
    """One use of a Function. gradcheck may run its forward again, each time with a new context."""

    def __init__(self, function: type[Function], inputs: Places) -> None:
        self.function = function
        self.inputs = inputs
        self.outputs = Places(())
        self.returns_tuple = False
        self.autocast = {kind: _scopes.autocast_dtype(kind) for kind in ("cpu", "cuda")}

    def forward(self, tensors: Sequence[Tensor], wanted: Sequence[bool]) -> tuple[Any, ...]:
        args = self.inputs.filled(tensors)
        ctx = FunctionCtx(self.inputs.spread(wanted, False))
        ctx._autocast = self.autocast
        # The library hides autocast from the inside of an op, and PyTorch does not.
        with _autocast_to(self.autocast):
            if hasattr(self.function, "setup_context"):
                output = self.function.forward(*args)
                self.function.setup_context(ctx, tuple(args), output)
            else:
                output = self.function.forward(ctx, *args)
        self.returns_tuple = isinstance(output, tuple)
        outputs = output if self.returns_tuple else (output,)
        self.outputs = ctx._outputs = Places(outputs)
        marked = ctx._to_save, ctx._dirty, ctx._constant
        # The tape keeps ctx, so an output that stayed in ctx would make a reference cycle.
        ctx._to_save = ctx._dirty = ctx._constant = ()
        return tensors_in(outputs), *marked, ctx, ctx._materializes


def _run_backward(
    function: type[Function],
    inputs: Places,
    ctx: FunctionCtx,
    grads: Sequence[Tensor | None],
    saved: tuple[Tensor, ...],
    wanted: Sequence[bool],
) -> list[Any]:
    name = function.__name__
    if not hasattr(function, "backward"):
        raise errors.AutogradError(f"{name}: this Function has no backward")
    ctx.needs_input_grad = inputs.spread(wanted, False)
    outer, ctx._saved = ctx._saved, saved
    try:
        returned = function.backward(ctx, *ctx._outputs.spread(grads, None))
    finally:
        ctx._saved = outer

    results = returned if isinstance(returned, tuple) else (returned,)
    count = len(inputs.holds_tensor)
    if len(results) < count or any(extra is not None for extra in results[count:]):
        message = f"{name}: its backward gave {len(results)} gradients for {count} inputs"
        raise errors.AutogradError(message)
    pairs = list(zip(inputs.holds_tensor, results, strict=False))
    for number, (is_tensor, grad) in enumerate(pairs):
        if grad is not None and not (is_tensor and isinstance(grad, Tensor)):
            expected = "a tensor or None" if is_tensor else "None, since that is no tensor,"
            got = type(grad).__name__
            raise errors.AutogradError(
                f"{name}: for input {number} its backward must give {expected} and not {got}"
            )
    return [grad for is_tensor, grad in pairs if is_tensor]
