"""The older form of weight_norm, which keeps its tensors in the layer itself."""

from typing import TypeVar

from retape._C import Tensor, _nn
from retape.nn.modules.module import Module
from retape.nn.utils._derived import Source, add_like, member_to_derive, remove_norm, set_source

_Module = TypeVar("_Module", bound=Module)


class _WeightNorm(Source):
    def __init__(self, dim: int) -> None:
        self.dim = dim

    def value(self, module: Module, name: str) -> Tensor:
        directions, lengths = getattr(module, f"{name}_v"), getattr(module, f"{name}_g")
        return _nn.weight_of_lengths(directions, lengths, self.dim)


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Trains the length of each slice along `dim` as `weight_g`, and its direction as `weight_v`.

    With a `dim` of None or -1, the whole weight has one length.
    """
    weight = member_to_derive("weight_norm", module, name, f"{name}_g", f"{name}_v")
    norm = _WeightNorm(-1 if dim is None else dim)
    add_like(weight, module, f"{name}_g", _nn.weight_lengths(weight.detach(), norm.dim))
    add_like(weight, module, f"{name}_v", weight.detach())
    delattr(module, name)
    set_source(module, name, norm)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Leaves the normalised weight as a new parameter."""
    remove_norm("remove_weight_norm", module, name, _WeightNorm, ("v", "g"))
    return module
