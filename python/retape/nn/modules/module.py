"""The base of layers and models."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from retape import _C, _types
from retape._C import Tensor, _nn
from retape._types import DeviceLike
from retape.autograd import no_grad
from retape.nn.modules._hooks import Hook, Hooks, RemovableHandle, call_with_hooks
from retape.nn.modules._state import State
from retape.nn.modules._strays import all_modules, check_for_strays
from retape.nn.modules._undo import undone_on_error
from retape.nn.parameter import Parameter

__all__ = ["Module"]


def _replace_data(leaf: Tensor, fn: Callable[[Tensor], Tensor]) -> None:
    with no_grad():
        data = fn(leaf)
        grad = None if leaf.grad is None else fn(leaf.grad)
    if data is not leaf:
        leaf.data = data
    leaf.grad = grad


class Module(State):
    """Subclass it, assign parameters and modules to attributes in __init__, and write forward."""

    training: bool
    _drops_out: ClassVar[bool] = False
    _is_checked = False  # whether a call has looked for layers in plain containers
    _backward_hooks: Hooks | tuple[()] = ()  # a module gets its own with the first

    # Copies and unpickled modules come through here too.
    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)
        all_modules[id(module)] = module
        return module

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(training=True, _forward_pre_hooks=Hooks(), _forward_hooks=Hooks())

    # ---- Calling

    if TYPE_CHECKING:
        forward: Callable[..., Any]
    else:

        def forward(self, *args: Any, **kwargs: Any) -> Any:
            raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_checked:
            check_for_strays(self)
        if self._forward_pre_hooks or self._forward_hooks or self._backward_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """`hook(module, args)` runs before forward, and may return other arguments."""
        hooks: Hooks = self._forward_pre_hooks
        return hooks.add(Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """`hook(module, args, output)` runs after forward, and may return another output."""
        hooks: Hooks = self._forward_hooks
        return hooks.add(Hook(hook, with_kwargs, always_call), prepend)

    def _add_backward_hook(self, hook: Hook, prepend: bool) -> RemovableHandle:
        if not isinstance(self._backward_hooks, Hooks):
            self._backward_hooks = Hooks()
        return self._backward_hooks.add(hook, prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """`hook(module, grad_output)` gets a gradient for each output, and may return others."""
        return self._add_backward_hook(Hook(hook, False, is_early=True), prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """`hook(module, grad_input, grad_output)` may return other gradients for the inputs.

        The inputs are the positional arguments. One that is no tensor has None.
        """
        return self._add_backward_hook(Hook(hook, False), prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """As register_full_backward_hook. In PyTorch, `grad_input` is that of the last op alone."""
        return self.register_full_backward_hook(hook)

    # ---- Modes and gradients

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls `fn` on each descendant, children before their parent, and last on itself."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    # ---- Converting

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Puts each parameter, gradient and buffer through `fn`. Every conversion calls it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        # A parameter is converted in place, so that an optimiser which holds it follows. A buffer
        # may be the caller's own tensor, so the module gets a new one.
        for name, tensor in *self._present("parameter"), *self._present("buffer"):
            if isinstance(tensor, Parameter) or (tensor.is_leaf and tensor.requires_grad):
                _replace_data(tensor, fn)
            else:
                vars(self)[name] = fn(tensor)
        return self

    def _convert(
        self,
        device: DeviceLike | None = None,
        dtype: _types.DTypeLike | None = None,
        memory_format: _types.memory_format | None = None,
    ) -> Self:
        buffers = list(self.buffers())
        to_complex = dtype is not None and _nn.turns_complex([*self.parameters(), *buffers], dtype)
        # A buffer that two modules hold is converted once, so that it stays one.
        results: dict[int, Tensor | None] = dict.fromkeys(map(id, buffers))

        def convert(tensor: Tensor) -> Tensor:
            result = results.get(id(tensor))
            if result is None:
                result = _nn.converted_member(tensor, device, dtype, memory_format, to_complex)
                if id(tensor) in results:
                    results[id(tensor)] = result
            return result

        with undone_on_error(self):
            self._apply(convert)
        return self

    def to(
        self,
        *args: Any,
        device: DeviceLike | None = None,
        dtype: _types.DTypeLike | None = None,
        non_blocking: bool = False,
        memory_format: _types.memory_format | None = None,
    ) -> Self:
        """Takes a device, a dtype, both, or a tensor that has them. Integers keep their dtype."""
        for given in args:
            if isinstance(given, Tensor):
                device, dtype = given.device, given.dtype
            elif isinstance(given, _types.dtype | type):
                dtype = given
            elif given is not None and not isinstance(given, bool):
                device = given
        return self._convert(device, dtype, memory_format)

    def cpu(self) -> Self:
        return self._convert("cpu")

    def cuda(self, device: DeviceLike | None = None) -> Self:
        return self.to(_C.empty(0).cuda(device).device)

    def half(self) -> Self:
        return self._convert(dtype=_types.float16)

    def bfloat16(self) -> Self:
        return self._convert(dtype=_types.bfloat16)

    def float(self) -> Self:
        return self._convert(dtype=_types.float32)

    def double(self) -> Self:
        return self._convert(dtype=_types.float64)

    # ---- Printing

    def extra_repr(self) -> str:
        """The settings that repr shows after the class's name."""
        return ""

    def _settings(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    def _changed_settings(self, **defaults: object) -> str:
        """What to append for the settings that differ from these defaults."""
        changed = (name for name, default in defaults.items() if getattr(self, name) != default)
        return "".join(f", {self._settings(name)}" for name in changed)

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in extra:
            return f"{type(self).__name__}({extra})"
        body = "\n".join([extra, *children] if extra else children).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"
