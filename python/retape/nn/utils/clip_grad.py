"""Clipping gradients in place. `foreach` is taken and ignored."""

from collections.abc import Iterable

from retape._C import Tensor, _optim


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Returns the norm that the gradients had, as one long vector."""
    return _optim.clip_grad_norm_(
        _listed(parameters), max_norm, float(norm_type), error_if_nonfinite
    )


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    _optim.clip_grad_value_(_listed(parameters), clip_value)
