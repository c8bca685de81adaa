"""When two tensors count as equal."""

from typing import NamedTuple

import torch


class Tolerance(NamedTuple):
    rtol: float
    atol: float


# Those of torch.testing.assert_close. Other dtypes must be equal.
DEFAULT_TOLERANCES = {
    torch.float16: Tolerance(1e-3, 1e-5),
    torch.bfloat16: Tolerance(1.6e-2, 1e-5),
    torch.float32: Tolerance(1.3e-6, 1e-5),
    torch.float64: Tolerance(1e-7, 1e-7),
    torch.complex64: Tolerance(1.3e-6, 1e-5),
    torch.complex128: Tolerance(1e-7, 1e-7),
}

WIDER = {
    torch.float16: torch.float64,
    torch.bfloat16: torch.float64,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}


def _widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(WIDER.get(tensor.dtype, tensor.dtype))


def mismatches(ours: torch.Tensor, theirs: torch.Tensor, tolerance: Tolerance) -> torch.Tensor:
    """Where they differ by more than the tolerance. NaN equals NaN."""
    if theirs.dtype not in DEFAULT_TOLERANCES:
        return ours != theirs
    return ~torch.isclose(_widen(ours), _widen(theirs), *tolerance, equal_nan=True)


def less_accurate(
    ours: torch.Tensor, theirs: torch.Tensor, exact: torch.Tensor, tolerance: Tolerance
) -> torch.Tensor:
    """Where ours misses the float64 answer, and by more than PyTorch's worst element does.

    Errors are in units of the tolerance, so that large elements do not excuse small ones.
    """
    unit = tolerance.atol + tolerance.rtol * exact.abs()
    their_worst = ((_widen(theirs) - exact).abs() / unit).nan_to_num(nan=0, posinf=0).max()
    as_accurate = (_widen(ours) - exact).abs() / unit <= their_worst
    return mismatches(ours, exact.to(ours.dtype), tolerance) & ~as_accurate


def describe_mismatches(ours: torch.Tensor, theirs: torch.Tensor, wrong: torch.Tensor) -> str:
    place = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements differ; at {list(place)} "
        f"it is {ours[place].item()}, and PyTorch's is {theirs[place].item()}"
    )
