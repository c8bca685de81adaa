"""Compares jvp and vmap with torch.func's on one sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from .check import DisagreementError
from .errors import describe_error
from .forms import Form
from .operands import Operands, to_library, to_pytorch
from .ops import has_arbitrary_values
from .samples import Sample, dtype_name, map_leaves
from .values import describe_mismatches, mismatches
from .variants import JVP, VMAP, Variant

_SAMPLES_IN_BATCH = 3

Transform = Callable[[Any, Callable[..., Any], list[Any]], Any]  # of a library, function and inputs


def _tensors_in(value: Any, library: Any) -> list[Any]:
    """Each once, in order."""
    leaves: list[Any] = []
    map_leaves(leaves.append, value)
    return list({id(x): x for x in leaves if isinstance(x, library.Tensor)}.values())


def _operands_of(sample: Sample, library: Any) -> list[Any]:
    return _tensors_in((sample.input, sample.args, sample.kwargs), library)


def _attempt(
    library: Any, form: Form, sample: Sample, chosen: list[int], transform: Transform
) -> Any:
    """Transforms the form as a function of the chosen operands. Gives the results or the error."""
    own = Operands(library, sample, record=False).sample
    operands = _operands_of(own, library)

    def function(*inputs: Any) -> list[Any]:
        replaced = {id(operands[i]): x for i, x in zip(chosen, inputs, strict=True)}
        given = own.map(lambda value: replaced.get(id(value), value))
        first = given.input.clone() if form.in_place else given.input
        results: list[Any] = []
        map_leaves(results.append, form.call(library, first, *given.args, **given.kwargs))
        return [x for x in results if isinstance(x, library.Tensor)]

    try:
        return transform(library, function, [operands[i] for i in chosen])
    except Exception as error:
        return error


def _jvp_with(jvp: Callable[[Any], Any]) -> Transform:
    def transform(library: Any, function: Callable[..., Any], inputs: list[Any]) -> Any:
        def inexact(*duals: Any) -> tuple[Any, ...]:
            return tuple(x for x in function(*duals) if x.is_floating_point() or x.is_complex())

        generator = torch.Generator().manual_seed(0)
        tangents = [
            to_library(library, torch.randn(x.shape, dtype=x.dtype, generator=generator))
            for x in map(to_pytorch, inputs)
        ]
        outputs, slopes = jvp(library)(inexact, tuple(inputs), tuple(tangents))
        return [*outputs, *slopes]

    return transform


def _samples_of(tensor: Any) -> list[torch.Tensor]:
    """They shrink a little, which keeps them valid."""
    x = to_pytorch(tensor).contiguous()
    shrinks = x.is_floating_point() or x.is_complex()
    return [x * (1 - n / 64) if shrinks else x.clone() for n in range(_SAMPLES_IN_BATCH)]


def _vmap(library: Any, function: Callable[..., Any], inputs: list[Any]) -> Any:
    stacks = [to_library(library, torch.stack(_samples_of(x), -1)) for x in inputs]
    return library.func.vmap(function, in_dims=-1, randomness="different")(*stacks)


def _loop(_: Any, function: Callable[..., Any], inputs: list[Any]) -> Any:
    rows = [function(*sample) for sample in zip(*map(_samples_of, inputs), strict=True)]
    return [torch.stack(column) for column in zip(*rows, strict=True)]


# Each transform, and what it stands for in PyTorch without torch.func.
_TRANSFORMS = {
    JVP: (_jvp_with(lambda lib: lib.func.jvp), _jvp_with(lambda lib: lib.autograd.functional.jvp)),
    VMAP: (_vmap, _loop),
}


@dataclass
class TransformCheck:
    """`run` raises DisagreementError."""

    library: Any
    variant: Variant
    sample: Sample
    column: str
    compared: bool = False  # whether torch.func has taken some form of the sample
    overruled: bool = False  # whether torch.func differed, and PyTorch's loop or backward agreed

    def run(self, form: Form) -> None:
        transform, plain = _TRANSFORMS[self.column]
        if self.sample.kwargs.get("stable") is False:  # any order of ties is right, so fix one
            self.sample = replace(self.sample, kwargs=self.sample.kwargs | {"stable": True})
        for chosen in self._choices():
            expected = _attempt(torch, form, self.sample, chosen, transform)
            if isinstance(expected, Exception):
                continue
            self.compared = True
            found = _attempt(self.library, form, self.sample, chosen, transform)
            if problem := self._difference(found, expected):
                if self._difference(found, _attempt(torch, form, self.sample, chosen, plain)):
                    raise DisagreementError(f"by operands {chosen}: {problem}")
                self.overruled = True

    def _choices(self) -> Iterator[list[int]]:
        """All the operands that the transform can take, and then each alone."""
        operands = _operands_of(self.sample, torch)
        usable = [i for i, x in enumerate(operands) if self.column != JVP or x.requires_grad]
        if usable:
            yield usable
        if len(usable) > 1:
            yield from ([i] for i in usable)

    def _difference(self, found: Any, expected: Any) -> str | None:
        if isinstance(found, Exception) or isinstance(expected, Exception):
            if not isinstance(found, Exception):
                return "it does not raise"
            return None if isinstance(expected, Exception) else describe_error(found)

        def types(tensors: list[Any]) -> list[str]:
            return [f"{dtype_name(x.dtype)}{list(x.shape)}" for x in tensors]

        if types(found) != types(expected):
            return f"it gives {types(found)}, and PyTorch {types(expected)}"
        if has_arbitrary_values(self.variant.op, self.sample):
            return None
        for position, pair in enumerate(zip(found, expected, strict=True)):
            ours, theirs = (to_pytorch(x.clone()) for x in pair)
            wrong = mismatches(ours, theirs, self.variant.tolerance(theirs.dtype))
            if wrong.any():
                return f"result {position}: {describe_mismatches(ours, theirs, wrong)}"
        return None
