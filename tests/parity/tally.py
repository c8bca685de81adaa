"""Runs the samples of one op in one dtype, and counts how they fare."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.testing._internal.common_utils import SEED

from .check import Check, DisagreementError
from .differences import known_difference
from .errors import describe_error
from .forms import Form, forms_of
from .samples import Sample
from .transforms import TransformCheck
from .variants import ERRORS, TRANSFORMS, Variant, variants_of

_STRICT_COLUMNS = ("float32", "float64", "int64", ERRORS, *TRANSFORMS)


def required_share(column: str) -> float:
    return 0.995 if column in _STRICT_COLUMNS else 0.98


@dataclass(frozen=True)
class Settings:
    seed: int = SEED
    thorough: bool = False
    strides: bool = False
    only_sample: int | None = None


@dataclass
class Tally:
    agreed: int = 0
    by_float64: int = 0  # how many of `agreed` passed only against the float64 answer
    disagreements: list[str] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    overruled: int = 0  # how many of `agreed` match PyTorch's loop or backward, but not torch.func

    @property
    def total(self) -> int:
        return self.agreed + len(self.disagreements)

    def passes(self, column: str) -> bool:
        return self.agreed >= required_share(column) * self.total


def _requires_grad(sample: Sample) -> bool:
    leaves: list[Any] = []
    sample.map(leaves.append)
    return any(isinstance(leaf, torch.Tensor) and leaf.requires_grad for leaf in leaves)


def _samples_with_forms(
    op: str, column: str, settings: Settings
) -> Iterator[tuple[Variant, Sample, list[Form]]]:
    for variant in variants_of(op):
        for sample in variant.samples(column, settings.seed, settings.thorough):
            yield variant, sample, forms_of(op, variant.name, sample)
        # Reference samples are many and large. They test the kernel, which all forms share, so one
        # form is enough.
        for sample in variant.reference_samples(column, settings.seed) if settings.thorough else []:
            yield variant, sample, forms_of(op, variant.name, sample)[:1]


def _first_problem(check: Check, forms: list[Form]) -> str | None:
    if not forms:
        return "there is no way to call it"
    for record in (False, True) if _requires_grad(check.sample) else (False,):
        for form in forms:
            where = f"{form.name} with requires_grad" if record else form.name
            try:
                check.run(form, record)
            except DisagreementError as problem:
                return f"{where}: {problem}"
            except Exception as error:
                return f"{where}: could not be compared: {describe_error(error)}"
    return None


def _first_transform_problem(check: TransformCheck, forms: list[Form]) -> str | None:
    for form in forms:
        try:
            check.run(form)
        except DisagreementError as problem:
            return f"{form.name} {problem}"
    return None


def run_samples(
    library: Any, op: str, column: str, settings: Settings, note: Callable[[str], None]
) -> Tally:
    """A sample agrees if all its forms do. `note` is told of each before it runs."""
    tally = Tally()
    for number, (variant, sample, forms) in enumerate(
        list(_samples_with_forms(op, column, settings))
    ):
        if settings.only_sample not in (None, number):
            continue
        if difference := known_difference(op, sample, column):
            tally.excluded[difference] += 1
            continue
        label = f"{variant.name} --dtype {column} --sample {number}"
        note(label)
        check = Check(library, variant, sample, settings.strides)
        if column in TRANSFORMS:
            transformed = TransformCheck(library, variant, sample, column)
            problem = _first_transform_problem(transformed, forms)
            if not transformed.compared:
                tally.excluded[f"no {column} in torch.func"] += 1
                continue
            tally.overruled += transformed.overruled and not problem
        else:
            problem = _first_problem(check, forms)
        if problem:
            arguments = sample.describe(in_full=settings.only_sample is not None)
            tally.disagreements.append(f"{label}\n    {arguments}\n    {problem}")
        else:
            tally.agreed += 1
            tally.by_float64 += check.used_float64
    return tally
