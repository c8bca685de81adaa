"""The older form of spectral_norm, which keeps its tensors in the layer itself."""

from typing import TypeVar

from retape._C import Tensor, _nn
from retape.nn.modules.module import Module
from retape.nn.utils._derived import Source, add_like, member_to_derive, remove_norm, set_source

_Module = TypeVar("_Module", bound=Module)


class _SpectralNorm(Source):
    def __init__(self, n_power_iterations: int, eps: float, dim: int) -> None:
        self.settings = n_power_iterations, eps, dim

    @staticmethod
    def _tensors(module: Module, name: str) -> tuple[Tensor, Tensor, Tensor]:
        weight, u, v = (getattr(module, f"{name}_{part}") for part in ("orig", "u", "v"))
        return weight, u, v

    def value(self, module: Module, name: str) -> Tensor:
        return _nn.over_singular_value(*self._tensors(module, name), self.settings[2])

    def before_call(self, module: Module, name: str) -> None:
        if module.training:
            _nn.iterate_power(*self._tensors(module, name), *self.settings, False)


class _UncalledSpectralNorm(_SpectralNorm):
    """Until the first call in training it gives the raw weight, which programs initialise so."""

    def value(self, module: Module, name: str) -> Tensor:
        return self._tensors(module, name)[0] if module.training else super().value(module, name)

    def before_call(self, module: Module, name: str) -> None:
        super().before_call(module, name)
        set_source(module, name, _SpectralNorm(*self.settings))


def output_dim(module: Module) -> int:
    """That of a layer's weight, in which a transposed convolution has its inputs first."""
    return 1 if getattr(module, "transposed", False) is True else 0


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divides `weight_orig` by an estimate of its largest singular value.

    Each call in training mode improves the singular vectors, `weight_u` and `weight_v`.
    """
    names = f"{name}_orig", f"{name}_u", f"{name}_v"
    weight = member_to_derive("spectral_norm", module, name, *names)
    settings = n_power_iterations, eps, output_dim(module) if dim is None else dim
    u, v = _nn.draw_singular_vectors(weight, *settings)
    add_like(weight, module, names[0], weight)
    module.register_buffer(names[1], u)
    module.register_buffer(names[2], v)
    delattr(module, name)
    set_source(module, name, _UncalledSpectralNorm(*settings))
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Leaves the normalised weight as a new parameter."""
    remove_norm("remove_spectral_norm", module, name, _SpectralNorm, ("orig", "u", "v"))
    return module
