"""Ops with a backward of one's own."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from retape import errors
from retape._C import Tensor, _callbacks, _scopes, zeros_like
from retape._types import dtype
from retape.autograd._arguments import Places, tensors_in

_Backward = TypeVar("_Backward", bound=Callable[..., Any])


class FunctionCtx:
    """What a Function's forward leaves for its backward. Plain values can be set as attributes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._to_save: Sequence[Tensor | None] = ()
        self._for_forward: Sequence[Tensor | None] | None = None
        self._dirty: Sequence[Tensor] = ()
        self._constant: Sequence[Tensor] = ()
        self._materializes = True
        self._saved: tuple[Tensor, ...] | None = None
        self._outputs = Places(())
        self._autocast: dict[str, dtype | None] = {}

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """What `jvp` gets as saved_tensors. By default it is what backward gets."""
        self._for_forward = tensors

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
            raise errors.AutogradError(
                "saved_tensors: they can be read only inside backward or jvp"
            )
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


class VmapInfo(NamedTuple):
    """What a Function's vmap is told about the batch."""

    batch_size: int


class Function:
    """Subclass it with a static forward and backward, and call `apply`.

    forward takes a FunctionCtx first, unless there is a static setup_context(ctx, inputs, output).
    A static jvp(ctx, *tangents) or vmap(info, in_dims, *args) makes those transforms faster.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., Any]
    jvp: Callable[..., Any]
    vmap: Callable[..., Any]

    @classmethod
    def apply(cls, *args: Any) -> Any:
        call = _Call(cls, Places(args))
        once = getattr(getattr(cls, "backward", None), "_once_differentiable", False)
        backward = functools.partial(_run_backward, cls, call.inputs)
        jvp = call.jvp if hasattr(cls, "jvp") else None
        vmap = call.vmap if hasattr(cls, "vmap") else None
        try:
            results = _callbacks.apply(
                cls.__name__, call.forward, backward, tensors_in(args), once, jvp, vmap
            )
        finally:
            call.latest = None
        outputs = call.outputs.filled(results)
        return tuple(outputs) if call.returns_tuple else outputs[0]


class _Forward(NamedTuple):
    """What jvp needs of the forward that has just run."""

    ctx: FunctionCtx
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    saved: Sequence[Tensor | None]


class _Call:
    """One use of a Function. gradcheck may run its forward again, each time with a new context."""

    def __init__(self, function: type[Function], inputs: Places) -> None:
        self.function = function
        self.inputs = inputs
        self.outputs = Places(())
        self.returns_tuple = False
        self.latest: _Forward | None = None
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
        if hasattr(self.function, "jvp"):
            saved = ctx._to_save if ctx._for_forward is None else ctx._for_forward
            self.latest = _Forward(ctx, tensors, tensors_in(outputs), saved)
        # The tape keeps ctx, so an output that stayed in ctx would make a reference cycle.
        ctx._to_save = ctx._for_forward = ctx._dirty = ctx._constant = ()
        return tensors_in(outputs), *marked, ctx, ctx._materializes

    def jvp(self, tangents: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Any]:
        assert self.latest is not None
        ctx, inputs, outputs, saved = self.latest
        if ctx._materializes:
            pairs = zip(tangents, inputs, strict=True)
            tangents = [zeros_like(x) if t is None else t for t, x in pairs]
        # The results have the history that the handles which forward returned lack.
        recorded = {id(x): y for x, y in zip(outputs, results, strict=True)}
        recorded |= {id(x): x for x in inputs}
        outer, ctx._saved = ctx._saved, tuple(recorded.get(id(x), x) for x in saved)  # type: ignore[misc]
        try:
            returned = self.function.jvp(ctx, *self.inputs.spread(tangents, None))
        finally:
            ctx._saved = outer
        found = returned if isinstance(returned, tuple) else (returned,)
        if len(found) != len(self.outputs.holds_tensor):
            raise errors.AutogradError(
                f"{self.function.__name__}: its jvp gave {len(found)} tangents for "
                f"{len(self.outputs.holds_tensor)} outputs"
            )
        return list(itertools.compress(found, self.outputs.holds_tensor))

    def vmap(self, size: int, tensors: Sequence[Tensor], is_batched: Sequence[bool]) -> list[Any]:
        in_dims = self.inputs.spread((0 if each else None for each in is_batched), None)
        output, out_dims = self.function.vmap(VmapInfo(size), in_dims, *self.inputs.filled(tensors))
        self.returns_tuple = isinstance(output, tuple)
        outputs = output if self.returns_tuple else (output,)
        self.outputs = Places(outputs)
        dims = out_dims if isinstance(out_dims, tuple) else (out_dims,) * len(outputs)
        return [
            x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)
            for x, dim in zip(outputs, dims, strict=True)
            if isinstance(x, Tensor)
        ]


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
