"""Tensors of a module that other modules compute, whenever they are read."""

from collections.abc import Sequence
from typing import Any, TypeVar

from retape import errors
from retape._C import Tensor
from retape.autograd import no_grad
from retape.nn.modules.container import ModuleDict, ModuleList
from retape.nn.modules.module import Module
from retape.nn.parameter import Parameter
from retape.nn.utils import _derived

__all__ = [
    "ParametrizationList",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_Module = TypeVar("_Module", bound=Module)


def _check_like(tensor: Tensor, result: object) -> None:
    expected = f"a {tensor.dtype} tensor of shape {tuple(tensor.shape)}"
    got = type(result).__name__
    if isinstance(result, Tensor):
        got = f"a {result.dtype} tensor of shape {tuple(result.shape)}"
    if got != expected:
        raise errors.ValueError(
            f"register_parametrization: it turns {expected} into {got}; pass unsafe=True if that "
            "is meant"
        )


class ParametrizationList(ModuleList):
    """Modules that compute a tensor one after another, from `original` or `original0` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        self.unsafe = unsafe
        start = self._inverted(original, must_invert=False)
        self.is_tensor = isinstance(start, Tensor)
        parts = [start] if self.is_tensor else list(start)
        self.ntensors = len(parts)
        if not unsafe:
            _check_like(original, self._computed(parts))
        if self.is_tensor:
            # It stays the same tensor, so that an optimiser or a tied layer keeps its hold.
            if start is not original:
                original.data = start
            parts = [original]
        for name, part in zip(self._original_names(), parts, strict=True):
            _derived.add_like(original, self, name, part if self.is_tensor else part.detach())

    def _original_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._original_names()]

    def _inverted(self, value: Any, must_invert: bool) -> Any:
        for module in reversed(list(self)):
            try:
                if not hasattr(module, "right_inverse"):
                    raise NotImplementedError(f"{type(module).__name__} has no right_inverse")
                with no_grad():
                    value = module.right_inverse(value)
            except NotImplementedError:
                if must_invert:
                    raise
        return value

    def _computed(self, originals: Sequence[Tensor]) -> Any:
        first, *others = self
        value = first(*originals)
        for module in others:
            value = module(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Sets the originals to those from which the modules compute `value`."""
        start = self._inverted(value, must_invert=True)
        parts, originals = [start] if self.is_tensor else list(start), self._originals()
        found, expected = ([(t.dtype, tuple(t.shape)) for t in ts] for ts in (parts, originals))
        if found != expected:
            raise errors.ValueError(f"right_inverse: expected it to give {expected}, got {found}")
        for original, part in zip(originals, [t.detach().clone() for t in parts], strict=True):
            original.detach().copy_(part)

    def forward(self) -> Any:
        return self._computed(self._originals())


class _Parametrized(_derived.Source):
    is_parametrization = True

    def value(self, module: Module, name: str) -> Tensor:
        value: Tensor = module.parametrizations[name]()
        return value

    def assign(self, module: Module, name: str, value: Any) -> None:
        if isinstance(value, Parameter) or not isinstance(value, Tensor):
            raise TypeError(
                f"'{name}' is parametrized, so it takes only the values of a plain tensor; remove "
                "the parametrizations first"
            )
        module.parametrizations[name].right_inverse(value)

    def renamed_keys(self, module: Module, name: str) -> dict[str, str]:
        suffixes = getattr(module.parametrizations[name][0], "_older_suffixes", ())
        return {
            f"{name}_{suffix}": f"parametrizations.{name}.original{i}"
            for i, suffix in enumerate(suffixes)
        }


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor is, or with None any."""
    if tensor_name is None:
        return any(is_parametrized(module, name) for name in vars(module).get("_derived", ()))
    return _derived.source_of(module, tensor_name, _Parametrized) is not None


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """From now on `parametrization` computes that parameter or buffer, after any earlier ones.

    If it has a `right_inverse`, that gives its first inputs, and the tensor can be assigned to.
    Unless `unsafe`, it must keep the tensor's dtype and shape.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _check_like(before, parametrization(before))
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    is_first = not is_parametrized(module)
    new_names = ["parametrizations"] if is_first else []
    original = _derived.member_to_derive(
        "register_parametrization", module, tensor_name, *new_names
    )
    lists = ModuleDict() if is_first else module.parametrizations
    lists[tensor_name] = ParametrizationList([parametrization], original, unsafe)
    module.add_module("parametrizations", lists)
    delattr(module, tensor_name)
    _derived.set_source(module, tensor_name, _Parametrized())
    return module


def remove_parametrizations(
    module: _Module, tensor_name: str, leave_parametrized: bool = True
) -> _Module:
    """Makes the tensor a plain member again, with its present values or its original's."""
    if not is_parametrized(module, tensor_name):
        raise errors.ValueError(
            f"remove_parametrizations: '{tensor_name}' of this {type(module).__name__} has none"
        )
    steps = module.parametrizations[tensor_name]
    if not (steps.is_tensor or leave_parametrized):
        raise errors.ValueError(
            f"remove_parametrizations: '{tensor_name}' has several originals, so none can be left"
        )
    original = kept = steps._originals()[0]
    if leave_parametrized:
        with no_grad():
            values = steps()
        if steps.is_tensor:
            original.data = values
        else:
            kept = values.detach()
    _derived.set_source(module, tensor_name, None)
    del module.parametrizations[tensor_name]
    if not module.parametrizations:
        del module.parametrizations
    _derived.add_like(original, module, tensor_name, kept)
    return module


def type_before_parametrizations(module: Module) -> type[Module]:
    return _derived.plain_class(module)
