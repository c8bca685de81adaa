"""Parameters to and from one vector."""

from collections.abc import Iterable

from retape._C import Tensor, _nn


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All elements in one dim, each tensor's in row-major order. It is differentiable."""
    return _nn.parameters_to_vector(list(parameters))


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """The reverse. It copies, so the parameters keep their memory, dtype and strides."""
    _nn.vector_to_parameters(vec, list(parameters))
