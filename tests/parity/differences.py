"""The samples that are not compared, because retape differs from PyTorch there by design."""

import torch

from .samples import Sample


def known_difference(op: str, sample: Sample) -> str | None:
    if "out" in sample.kwargs:
        return "out="
    if op.startswith("nn.functional.") and {"size_average", "reduce"} & sample.kwargs.keys():
        return "deprecated arguments"
    if op == "nn.functional.interpolate" and (
        sample.kwargs.get("antialias")
        or sample.kwargs.get("mode") in ("area", "bicubic", "trilinear")
    ):
        return "other modes of interpolate"
    if op in ("complex", "view_as_complex") and getattr(sample.input, "dtype", None) == torch.half:
        return "complex32"
    return None
