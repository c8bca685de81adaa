"""The samples that are not compared, because retape is known to differ from PyTorch there."""

import torch

from .samples import Sample
from .variants import JVP, VMAP

_WRAP_AROUND = {
    f"nn.functional.{name}"
    for name in """cosine_embedding_loss margin_ranking_loss pairwise_distance softmin
        triplet_margin_loss""".split()
}


def _has_negative_integers(x: torch.Tensor) -> bool:
    return not (x.is_floating_point() or x.is_complex()) and bool((x < 0).any())


def known_difference(op: str, sample: Sample, column: str) -> str | None:
    if column == VMAP and op in ("argwhere", "bincount"):
        return "sizes that depend on data, which torch.func takes only if all samples agree"
    if column == JVP and op.startswith("logical_"):
        return "logical ops in place, whose result keeps the old tangent in PyTorch"
    if column == JVP and op == "nn.functional.silu" and sample.input.is_complex():
        return "the tangent of complex silu, where PyTorch's misses the finite differences"
    if "out" in sample.kwargs:
        return "out="
    if op in ("complex", "view_as_complex") and getattr(sample.input, "dtype", None) == torch.half:
        return "complex32"
    if op == "rsub" and not isinstance(sample.input, torch.Tensor):
        return "rsub of a number, which only PyTorch refuses"
    if op == "sum_to_size" and sample.input.dim() == 0:
        return "sum_to_size of a 0-d tensor, which only PyTorch copies"
    if op == "polygamma" and sample.args == (1,) and _has_negative_integers(sample.input):
        return "trigamma at a pole, where only PyTorch's result is finite"
    if op in _WRAP_AROUND and sample.input.dtype in (torch.uint8, torch.int8):
        return "8-bit integers, which wrap around in PyTorch before they become floats"
    if op == "nn.functional.poisson_nll_loss" and sample.kwargs.get("full"):
        target = sample.args[0]
        if target.requires_grad and bool((target == 0).any()):
            return "Stirling's term at a count of 0, where PyTorch's gradient is NaN"
    return None
