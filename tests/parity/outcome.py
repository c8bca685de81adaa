"""Makes one call in one library, and notes all that came of it."""

from dataclasses import dataclass, field
from typing import Any

import torch

from .forms import Form
from .operands import Operands, to_library, to_pytorch
from .samples import Sample, map_leaves


@dataclass
class Outcome:
    operands: Operands
    error: Exception | None = None
    returned: Any = None
    returned_input: bool = False
    results: list[Any] = field(default_factory=list)  # the tensors and numbers in `returned`


def call(library: Any, form: Form, sample: Sample, record: bool, widen: bool = False) -> Outcome:
    outcome = Outcome(Operands(library, sample, record, widen))
    operands = outcome.operands.sample
    # A leaf that requires grad may not be written.
    first = operands.input.clone() if form.in_place and record else operands.input
    default_dtype = torch.get_default_dtype()
    try:
        if widen:
            torch.set_default_dtype(torch.float64)
        outcome.returned = form.call(library, first, *operands.args, **operands.kwargs)
    except Exception as error:
        outcome.error = error
        return outcome
    finally:
        if widen:
            torch.set_default_dtype(default_dtype)
    outcome.returned_input = outcome.returned is first
    map_leaves(outcome.results.append, outcome.returned)
    return outcome


def draw_seeds(results: list[Any]) -> dict[int, torch.Tensor]:
    """A gradient for each of PyTorch's results that requires one, by position."""
    generator = torch.Generator().manual_seed(0)
    return {
        position: torch.randn(result.shape, dtype=result.dtype, generator=generator)
        for position, result in enumerate(results)
        if isinstance(result, torch.Tensor) and result.requires_grad
    }


def gradients(
    library: Any, outcome: Outcome, seeds: dict[int, torch.Tensor], widen: bool = False
) -> list[torch.Tensor]:
    """One for each leaf, zero where the results do not depend on it."""
    leaves = outcome.operands.leaves
    outputs = [outcome.results[position] for position in seeds]
    given = [
        to_library(library, seed.to(output.dtype) if widen else seed.clone())
        for seed, output in zip(seeds.values(), outputs, strict=True)
    ]
    found = library.autograd.grad(outputs, leaves, given, retain_graph=True, allow_unused=True)
    return [
        torch.zeros_like(to_pytorch(leaf)) if gradient is None else to_pytorch(gradient)
        for leaf, gradient in zip(leaves, found, strict=True)
    ]
