"""Backward against finite differences."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

from retape import errors
from retape._C import Tensor, _checks
from retape.autograd._arguments import CheckedFunction, as_tuple


class GradcheckError(errors.AutogradError):
    """A check that failed. Its message is the report."""


class GradcheckNote(UserWarning):
    """A check passed, but had to do something differently, as it does at a kink."""


@dataclasses.dataclass(frozen=True, repr=False)
class GradcheckReport:
    """True if the check passed. Printing it says what is wrong."""

    passed: bool
    text: str
    compared: int
    failed: int
    kinks: int
    unjudged: int
    deterministic: bool
    culprits: tuple[str, ...]
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def _keeping_buffers(func: Callable[..., Any], module: Any) -> Callable[..., Any]:
    """Undoes assignments such as `self.average = ...` after each call."""
    slots = [(part, list(part.named_buffers(recurse=False))) for part in module.modules()]

    def call(*args: Any) -> Any:
        try:
            return func(*args)
        finally:
            for part, buffers in slots:
                for name, buffer in buffers:
                    setattr(part, name, buffer)

    return call


def _on_a_clone(func: Callable[..., Any]) -> Callable[..., Any]:
    """A module may write to an input that was given as a constant, which a leaf would refuse."""
    return lambda first, *rest: func(first.clone(), *rest)


def gradcheck_report(
    func: Callable[..., Any],
    inputs: Any = (),
    *,
    order: int = 1,
    module: Any = None,
    eps: float | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
    check_forward_ad: bool = False,
) -> GradcheckReport:
    """Checks `func(*inputs)` by the inputs that require grad.

    If `func` is a Module, or `module` is one that it uses, the parameters are checked too. The
    first input of a Module is checked whether or not it requires grad.
    """
    if order not in (1, 2):
        raise errors.ValueError(f"gradcheck: the order is 1 or 2, got {order}")
    inputs = as_tuple(inputs)
    if hasattr(func, "named_parameters"):
        module = func if module is None else module
        if inputs and isinstance(inputs[0], Tensor) and not inputs[0].requires_grad:
            func = _on_a_clone(func)
            inputs = (_checks.as_checked_input(inputs[0]), *inputs[1:])
    state = None if module is None else [*module.named_parameters(), *module.named_buffers()]
    checked = CheckedFunction(func if module is None else _keeping_buffers(func, module), inputs)
    settings = eps, atol, rtol, nondet_tol, fast_mode, check_forward_ad
    fields = _checks.gradcheck(order, checked, checked.inputs, state, settings)
    checked.raise_interrupt()
    return GradcheckReport(*fields)


def _verdict(report: GradcheckReport, raise_exception: bool) -> bool:
    if not report and raise_exception:
        raise GradcheckError(report.text)
    if report and report.notes:
        warnings.warn(report.text, GradcheckNote, stacklevel=3)
    return report.passed


def gradcheck(
    func: Callable[..., Any], inputs: Any = (), *, raise_exception: bool = True, **options: Any
) -> bool:
    """gradcheck_report, with its options, as True or a GradcheckError."""
    return _verdict(gradcheck_report(func, inputs, order=1, **options), raise_exception)


def gradgradcheck(
    func: Callable[..., Any], inputs: Any = (), *, raise_exception: bool = True, **options: Any
) -> bool:
    """gradcheck of the backward, by the inputs and by the gradients that it is fed."""
    return _verdict(gradcheck_report(func, inputs, order=2, **options), raise_exception)
