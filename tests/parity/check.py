"""Compares the two libraries on one sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from .errors import compare_errors
from .forms import Form
from .operands import to_pytorch
from .ops import COPIES_INSTEAD_OF_VIEWING, has_arbitrary_values
from .outcome import Outcome, call, draw_seeds, gradients
from .samples import Sample, dtype_name
from .ties import oracle_for_ties
from .values import WIDER, describe_mismatches, less_accurate, mismatches
from .variants import Variant


class DisagreementError(Exception):
    pass


def _expect(what: str, ours: Any, theirs: Any) -> None:
    if ours != theirs:
        raise DisagreementError(f"{what} is {ours}, and PyTorch's is {theirs}")


def _significant_strides(tensor: Any) -> list[int]:
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1 and tensor.numel() > 0]


@dataclass
class Check:
    """Its methods raise DisagreementError."""

    library: Any
    variant: Variant
    sample: Sample
    compare_strides: bool = False
    used_float64: bool = False  # whether some value passed only beside the float64 answer

    def run(self, form: Form, record: bool) -> None:
        theirs = call(torch, form, self.sample, record)
        try:
            ours = call(self.library, form, self.sample, record)
        except RuntimeError as refusal:
            # PyTorch refuses more than 64 dims in the op, and retape when the tensor is made.
            if theirs.error and "64 dims" in str(theirs.error) and "64 dims" in str(refusal):
                return
            raise
        if problem := compare_errors(ours.error, theirs.error):
            raise DisagreementError(problem)
        written = [0] if form.in_place and not record and not ours.error else []
        if any(operand not in written for operand in ours.operands.changed()):
            raise DisagreementError("it changes an operand that it should leave")
        if ours.error:
            return

        self._compare_structure(form, ours, theirs)
        results = [to_pytorch(r) if isinstance(r, self.library.Tensor) else r for r in ours.results]
        if has_arbitrary_values(self.variant.op, self.sample):
            return
        oracle = oracle_for_ties(self.variant.op, self.sample, results, theirs.results) or form
        if oracle is not form:
            theirs = call(torch, oracle, self.sample, record)
        exact = cache(lambda: call(torch, oracle, self.sample, record, widen=True))
        self._compare_values("result", results, theirs.results, lambda: exact().results)
        differentiates = record and self.variant.has_derivative(form.in_place)
        if differentiates and (seeds := draw_seeds(theirs.results)):
            self._compare_gradients(ours, theirs, exact, seeds)

    def _compare_structure(self, form: Form, ours: Outcome, theirs: Outcome) -> None:
        _expect("the number of results", len(ours.results), len(theirs.results))
        sequences = [isinstance(outcome.returned, list | tuple) for outcome in (ours, theirs)]
        _expect("whether it returns a sequence", *sequences)
        for position, name in enumerate(getattr(theirs.returned, "__match_args__", ())):
            if getattr(ours.returned, name, None) is not ours.returned[position]:
                raise DisagreementError(f"result {position} is not named {name}")
        if form.in_place:
            _expect("whether it returns its input", ours.returned_input, theirs.returned_input)

        for position, (our, their) in enumerate(zip(ours.results, theirs.results, strict=True)):
            what = f"result {position}:"
            _expect(f"{what} the type", type(our).__name__, type(their).__name__)
            if not isinstance(their, torch.Tensor):
                continue
            _expect(f"{what} the dtype", dtype_name(our.dtype), dtype_name(their.dtype))
            _expect(f"{what} the shape", tuple(our.shape), tuple(their.shape))
            _expect(f"{what} requires_grad", our.requires_grad, their.requires_grad)
            if self.variant.op in COPIES_INSTEAD_OF_VIEWING:
                continue
            viewed = ours.operands.viewed_by(our), theirs.operands.viewed_by(their)
            _expect(f"{what} the operand that it views", *viewed)
            if self.compare_strides:
                _expect(f"{what} strides", _significant_strides(our), _significant_strides(their))

    def _compare_gradients(
        self,
        ours: Outcome,
        theirs: Outcome,
        exact: Callable[[], Outcome],
        seeds: dict[int, torch.Tensor],
    ) -> None:
        def attempt(library: Any, outcome: Outcome) -> tuple[list[Any], Exception | None]:
            try:
                return gradients(library, outcome, seeds), None
            except Exception as error:
                return [], error

        found, our_error = attempt(self.library, ours)
        expected, their_error = attempt(torch, theirs)
        if problem := compare_errors(our_error, their_error):
            raise DisagreementError(f"backward {problem}")
        for position, (our, their) in enumerate(zip(found, expected, strict=True)):
            _expect(f"gradient {position}: the dtype", our.dtype, their.dtype)
            _expect(f"gradient {position}: the shape", our.shape, their.shape)
        self._compare_values(
            "gradient",
            found,
            expected,
            lambda: [] if exact().error else gradients(torch, exact(), seeds, widen=True),
        )

    def _compare_values(
        self, what: str, found: list[Any], expected: list[Any], exact: Callable[[], list[Any]]
    ) -> None:
        for position, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if not isinstance(theirs, torch.Tensor):
                if ours == ours or theirs == theirs:  # NaN equals NaN
                    _expect(f"{what} {position}", ours, theirs)
                continue
            wanted = to_pytorch(theirs)
            if torch.equal(ours, wanted):
                continue
            tolerance = self.variant.tolerance(wanted.dtype)
            wrong = mismatches(ours, wanted, tolerance)
            if wrong.any() and wanted.dtype in WIDER and (answers := exact()):
                answer = to_pytorch(answers[position])
                if answer.shape == wanted.shape:
                    wrong &= less_accurate(ours, wanted, answer, tolerance)
                    self.used_float64 = True
            if wrong.any():
                details = describe_mismatches(ours, wanted, wrong)
                raise DisagreementError(f"{what} {position}: {details}")
