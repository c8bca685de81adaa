"""The base of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from retape import _C, _types
from retape._C import Tensor, _nn
from retape._types import DeviceLike
from retape.nn.modules._hooks import Hook, Hooks, RemovableHandle, call_with_hooks
from retape.nn.modules._members import Members, join

__all__ = ["Module"]


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def _placement(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.device, tensor.stride()


class Module(Members):
    """Subclass it, assign parameters and modules to attributes in __init__, and write forward."""

    training: bool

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
        if self._forward_pre_hooks or self._forward_hooks:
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

    # ---- State

    def _own_state(self) -> Iterable[tuple[str, Tensor]]:
        for method in "get_extra_state", "_save_to_state_dict":
            if hasattr(type(self), method):
                raise NotImplementedError(
                    f"{type(self).__name__}.{method} would be ignored; keep that state in a buffer"
                )
        yield from self._present("parameter")
        for name, buffer in self._present("buffer"):
            if name not in self._non_persistent_buffers_set:
                yield name, buffer

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and persistent buffers, detached but not copied."""
        state = OrderedDict() if destination is None else destination
        for name, tensor in self._own_state():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._present("module"):
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> _IncompatibleKeys:
        """Copies values in. Its error lists every key that does not fit, and changes nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, got {type(state_dict).__name__}")
        target = {
            join(path, name): tensor
            for path, module in self.named_modules(remove_duplicate=False)
            for name, tensor in module._own_state()
        }
        source = dict(state_dict)
        for key, value in source.items():
            if key not in target:
                source[key] = _C.empty(0)  # only its name matters
            elif not isinstance(value, Tensor):
                raise TypeError(
                    f"load_state_dict: '{key}' is a {type(value).__name__}, not a tensor"
                )
        return _IncompatibleKeys(*_nn.load_state(target, source, strict))

    def _convert(
        self,
        device: DeviceLike | None = None,
        dtype: _types.DTypeLike | None = None,
        memory_format: _types.memory_format | None = None,
    ) -> Self:
        # A parameter changes inside its handle, for the optimiser's sake. A buffer may be the
        # caller's own tensor, so the module gets a new one.
        buffers = {
            name: buffer if buffer.is_leaf and buffer.requires_grad else buffer.detach()
            for name, buffer in self.named_buffers()
        }
        converted = {id(self.get_buffer(name)): buffer for name, buffer in buffers.items()}
        tensors = {**dict(self.named_parameters()), **buffers}
        _nn.convert_state(tensors, device, dtype, memory_format)
        owned = [
            (module, *entry) for module in self.modules() for entry in module._present("buffer")
        ]
        for module, name, buffer in owned:
            if _placement(converted[id(buffer)]) != _placement(buffer):
                vars(module)[name] = converted[id(buffer)]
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
