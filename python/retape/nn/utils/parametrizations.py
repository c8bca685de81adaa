"""weight_norm and spectral_norm as parametrizations, which parametrize can remove."""

from typing import TypeVar

from retape import errors
from retape._C import Tensor, _nn
from retape.nn import functional as F
from retape.nn.modules.module import Module
from retape.nn.utils import parametrize
from retape.nn.utils.spectral_norm import output_dim

__all__ = ["spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)

_FIRST_ITERATIONS = 15


class _WeightNorm(Module):
    _older_suffixes = "g", "v"  # under which nn.utils.weight_norm saves the originals

    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _nn.weight_of_lengths(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _nn.weight_lengths(weight, self.dim), weight


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        u, v = _nn.draw_singular_vectors(weight, n_power_iterations, eps, dim)
        # The only singular value of a vector is its length, which needs no estimate.
        if weight.ndim > 1:
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)
            self._iterate(weight, _FIRST_ITERATIONS)

    def _iterate(self, weight: Tensor, steps: int) -> None:
        _nn.iterate_power(weight, self._u, self._v, steps, self.eps, self.dim, True)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        if self.training:
            self._iterate(weight, self.n_power_iterations)
        return _nn.over_singular_value(weight, self._u, self._v, self.dim)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Trains the length of each slice along `dim` as `original0`, and its direction as `original1`.

    With a `dim` of None or -1, the whole weight has one length.
    """
    if parametrize.is_parametrized(module, name):
        raise errors.ValueError(f"weight_norm: it must be the first parametrization of '{name}'")
    return parametrize.register_parametrization(module, name, _WeightNorm(dim), unsafe=True)


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divides the weight by an estimate of its largest singular value.

    In training mode, each read of the weight improves the estimate.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise errors.ValueError(
            f"spectral_norm: this {type(module).__name__} has no parameter or buffer '{name}'"
        )
    norm = _SpectralNorm(
        weight, n_power_iterations, output_dim(module) if dim is None else dim, eps
    )
    return parametrize.register_parametrization(module, name, norm)
