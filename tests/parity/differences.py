"""The samples that are not compared, because retape is known to differ from PyTorch there."""

import torch

from .samples import Sample
from .variants import ERRORS, JVP, VMAP

_WRAP_AROUND = {
    f"nn.functional.{name}"
    for name in """cosine_embedding_loss margin_ranking_loss pairwise_distance softmin
        triplet_margin_loss""".split()
}


def _has_negative_integers(x: torch.Tensor) -> bool:
    return not (x.is_floating_point() or x.is_complex()) and bool((x < 0).any())


def _refuses_bools(sample: Sample) -> bool:
    try:
        torch.tensordot(sample.input, *sample.args, **sample.kwargs)
    except RuntimeError:
        return True
    return False


def known_difference(op: str, sample: Sample, column: str) -> str | None:
    if column == VMAP and op in ("argwhere", "bincount"):
        return "sizes that depend on data, which torch.func takes only if all samples agree"
    if column == JVP and op.startswith("logical_"):
        return "logical ops in place, whose result keeps the old tangent in PyTorch"
    if column == JVP and op == "nn.functional.silu" and sample.input.is_complex():
        return "the tangent of complex silu, where PyTorch's misses the finite differences"
    if (
        op in ("complex", "polar", "view_as_complex")
        and getattr(sample.input, "dtype", None) == torch.half
    ):
        return "complex32"
    if column == ERRORS and "out" in sample.kwargs:
        return "an out= that overlaps an operand or has another dtype, which only PyTorch refuses"
    if op == "rsub" and not isinstance(sample.input, torch.Tensor):
        return "rsub of a number, which only PyTorch refuses"
    if op == "sum_to_size" and sample.input.dim() == 0:
        return "sum_to_size of a 0-d tensor, which only PyTorch copies"
    if op == "polygamma" and sample.args == (1,) and _has_negative_integers(sample.input):
        return "trigamma at a pole, where only PyTorch's result is finite"
    if op == "fft.rfftfreq" and sample.input == -1:
        return "rfftfreq of length -1, which only PyTorch accepts"
    if op in ("hann_window", "hamming_window") and sample.kwargs["dtype"].is_complex:
        return "complex windows, which PyTorch makes only up to length 1"
    if op == "tensordot" and sample.input.dtype == torch.bool and not _refuses_bools(sample):
        return "tensordot of bools, which PyTorch takes only for one sum over strided operands"
    if op == "nn.functional.avg_pool3d" and column in ("float16", "bfloat16"):
        return "avg_pool3d in 16 bits, which only PyTorch's CPU refuses"
    if op.endswith("trapezoid") and sample.args and sample.input.dtype in (torch.uint8, torch.int8):
        return "trapezoids of 8-bit integers, whose widths and areas wrap around in PyTorch"
    if (
        op == "cov"
        and (column == VMAP or sample.input.dtype in (torch.float64, torch.complex128))
        and getattr(sample.kwargs.get("aweights"), "dtype", None) == torch.float32
    ):
        return "float32 weights of cov, which PyTorch sums in float32, at a tolerance for doubles"
    if column == VMAP and op == "kthvalue" and not sample.input.is_floating_point():
        return "kthvalue under vmap of integers, among whose ties any index is right"
    if (
        op == "index_reduce"
        and (sample.input.is_complex() or sample.input.dtype == torch.bool)
        and (sample.input.dim() < 2 or not sample.kwargs.get("include_self", True))
    ):
        return "index_reduce of bool and complex numbers, which PyTorch takes only in some cases"
    if column == JVP and op == "logcumsumexp":
        return "the tangent of logcumsumexp, where PyTorch's misses the finite differences"
    if op == "unravel_index" and max(sample.args[0], default=0) >= 2**63:
        return "sizes beyond int64, which both refuse with different errors"
    if op in _WRAP_AROUND and sample.input.dtype in (torch.uint8, torch.int8):
        return "8-bit integers, which wrap around in PyTorch before they become floats"
    if op == "nn.functional.poisson_nll_loss" and sample.kwargs.get("full"):
        target = sample.args[0]
        if target.requires_grad and bool((target == 0).any()):
            return "Stirling's term at a count of 0, where PyTorch's gradient is NaN"
    return None
