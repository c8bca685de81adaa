"""Compares jvp and vmap with torch.func's on one sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .check import DisagreementError
from .errors import describe_error
from .forms import Form
from .operands import Operands, to_library, to_pytorch
from .ops import has_arbitrary_values
from .samples import Sample, dtype_name, map_leaves
from .values import describe_mismatches, mismatches
from .variants import JVP, Variant

_SAMPLES_IN_BATCH = 3

Transform = Callable[[Any, Callable[..., Any], list[Any]], Any]  # of a library, function and inputs


def _tensors_in(value: Any, library: Any) -> list[Any]:
    """Each once, in order."""
    leaves: list[Any] = []
    map_leaves(leaves.append, value)
    return list({id(x): x for x in leaves if isinstance(x, library.Tensor)}.values())


def _operands_of(sample: Sample, library: Any) -> list[Any]:
    return _tensors_in((sample.input, sample.args, sample.kwargs), library)


def _run(library: Any, form: Form, sample: Sample, chosen: list[int], transform: Transform) -> Any:
    """Transforms the form as a function of the chosen operands."""
    own = Operands(library, sample, record=False).sample
    operands = _operands_of(own, library)

    def function(*inputs: Any) -> list[Any]:
        replaced = {id(operands[i]): x for i, x in zip(chosen, inputs, strict=True)}
        given = own.map(lambda value: replaced.get(id(value), value))
        first = given.input.clone() if form.in_place else given.input
        results: list[Any] = []
        map_leaves(results.append, form.call(library, first, *given.args, **given.kwargs))
        return [x for x in results if isinstance(x, library.Tensor)]

    return transform(library, function, [operands[i] for i in chosen])


def _jvp(library: Any, function: Callable[..., Any], inputs: list[Any]) -> Any:
    def inexact(*duals: Any) -> list[Any]:
        return [x for x in function(*duals) if x.is_floating_point() or x.is_complex()]

    generator = torch.Generator().manual_seed(0)
    tangents = [
        to_library(library, torch.randn(x.shape, dtype=x.dtype, generator=generator))
        for x in map(to_pytorch, inputs)
    ]
    outputs, slopes = library.func.jvp(inexact, tuple(inputs), tuple(tangents))
    return [*outputs, *slopes]


def _vmap(library: Any, function: Callable[..., Any], inputs: list[Any]) -> Any:
    """The samples shrink a little, which keeps them valid. They lie along the last dim."""
    stacks = []
    for x in map(to_pytorch, inputs):
        shrinks = x.is_floating_point() or x.is_complex()
        samples = [x * (1 - n / 64) if shrinks else x for n in range(_SAMPLES_IN_BATCH)]
        stacks.append(to_library(library, torch.stack(samples, -1)))
    return library.func.vmap(function, in_dims=-1, randomness="different")(*stacks)


@dataclass
class TransformCheck:
    """`run` raises DisagreementError."""

    library: Any
    variant: Variant
    sample: Sample
    column: str
    compared: bool = False  # whether torch.func has taken some form of the sample

    def run(self, form: Form) -> None:
        for chosen in self._choices():
            transform = _jvp if self.column == JVP else _vmap
            try:
                expected = _run(torch, form, self.sample, chosen, transform)
            except Exception:
                continue
            self.compared = True
            try:
                found = _run(self.library, form, self.sample, chosen, transform)
            except Exception as error:
                raise DisagreementError(f"by operands {chosen}: {describe_error(error)}") from error
            self._compare(f"by operands {chosen}", found, expected)

    def _choices(self) -> Iterator[list[int]]:
        """All the operands that the transform can take, and then each alone."""
        operands = _operands_of(self.sample, torch)
        usable = [i for i, x in enumerate(operands) if self.column != JVP or x.requires_grad]
        if usable:
            yield usable
        if len(usable) > 1:
            yield from ([i] for i in usable)

    def _compare(self, where: str, found: list[Any], expected: list[Any]) -> None:
        def types(tensors: list[Any]) -> list[str]:
            return [f"{dtype_name(x.dtype)}{list(x.shape)}" for x in tensors]

        if types(found) != types(expected):
            raise DisagreementError(f"{where}: gives {types(found)}, and PyTorch {types(expected)}")
        if has_arbitrary_values(self.variant.op, self.sample):
            return
        for position, pair in enumerate(zip(found, expected, strict=True)):
            ours, theirs = (to_pytorch(x.clone()) for x in pair)
            wrong = mismatches(ours, theirs, self.variant.tolerance(theirs.dtype))
            if wrong.any():
                details = describe_mismatches(ours, theirs, wrong)
                raise DisagreementError(f"{where}: result {position}: {details}")
