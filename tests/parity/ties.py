"""Ops that may give the index of any one of several equal elements.

Where the indices differ from PyTorch's and are valid, the oracle becomes a gather by those
indices, which also says where the gradient must go.
"""

from typing import Any

import torch

from .forms import Form
from .samples import Sample

# The position of `dim` among the arguments after the input.
_DIM_POSITION = {"sort": 0, "argsort": 0, "median": 0, "topk": 1, "kthvalue": 1}


def oracle_for_ties(op: str, sample: Sample, ours: list[Any], theirs: list[Any]) -> Form | None:
    """None unless our indices, the last result, are another right answer."""
    if op not in _DIM_POSITION or sample.kwargs.get("stable"):
        return None
    if len(ours) != len(theirs) or len(theirs) != (1 if op == "argsort" else 2):
        return None
    chosen, expected, values = ours[-1], theirs[-1].detach(), sample.input.detach()
    if chosen.dtype != expected.dtype or chosen.shape != expected.shape:
        return None
    if values.dim() == 0 or torch.equal(chosen, expected):
        return None

    position = _DIM_POSITION[op]
    dim = sample.args[position] if position < len(sample.args) else sample.kwargs.get("dim", -1)
    index = chosen if chosen.dim() == values.dim() else chosen.unsqueeze(dim)
    if index.min() < 0 or index.max() >= values.size(dim):
        return None
    if (index.sort(dim).values.diff(dim=dim) == 0).any():
        return None
    picked, wanted = values.gather(dim, index), values.gather(dim, expected.view(index.shape))
    if op == "topk" and not (sample.args[3:] or [sample.kwargs.get("sorted", True)])[0]:
        picked, wanted = picked.sort(dim).values, wanted.sort(dim).values
    if not ((picked == wanted) | (picked.isnan() & wanted.isnan())).all():
        return None

    def gather(_: Any, x: torch.Tensor, /, *_args: Any, **_kwargs: Any) -> Any:
        return chosen if op == "argsort" else (x.gather(dim, index).view(chosen.shape), chosen)

    return Form("gather()", gather)
