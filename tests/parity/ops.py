"""Finds the ops to compare, which go by their names in PyTorch's op_db.

An op is compared if op_db lists it and the library has a function or a Tensor method of that name.
A name with dots, such as `linalg.solve`, is looked up under the same path in both libraries. So a
new op usually needs nothing here. One that op_db lacks needs samples in own_samples.py, and one
that is not called as `torch.name(input, ...)` needs a line in forms.py. Samples on which the
libraries are known to differ are named in differences.py.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import groupby
from typing import Any

from torch.testing._internal.common_methods_invocations import op_db

from .own_samples import OWN_SAMPLES
from .registry import registered_families
from .samples import Sample

# op_db's names for ops that Python spells in another way.
_PYTHON_NAMES = {
    "exponential": "exponential_",
    "fill": "fill_",
    "uniform": "uniform_",
    "__rdiv__": "__rtruediv__",
}

# The registry's names for ops that are compared under another one.
_REGISTRY_NAMES = {
    "__getitem__": ["index"],
    "copy_": ["copy"],
    "fill_diagonal_": ["fill_diagonal"],
    "zero_": ["zero"],
    "random_": ["random"],
    # Their samples include some with return_indices=True.
    "nn.functional.max_pool1d": ["max_pool1d", "max_pool1d_with_indices"],
    "nn.functional.max_pool2d": ["max_pool2d", "max_pool2d_with_indices"],
    "nn.functional.max_pool3d": ["max_pool3d", "max_pool3d_with_indices"],
    **{
        f"nn.functional.{op}": [op, f"{op}_with_indices"]
        for op in ("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d")
    },
}

# PyTorch returns a view with a flag that it resolves later; retape returns the values.
COPIES_INSTEAD_OF_VIEWING = {"conj"}


def _has(library: Any, op: str) -> bool:
    name = _PYTHON_NAMES.get(op, op)
    function = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), library)
    return function is not None or hasattr(library.Tensor, name)


def _registry_names(op: str) -> list[str]:
    return _REGISTRY_NAMES.get(op, [op.rpartition(".")[2]])


def _family_of(op: str) -> str:
    """Its family in the registry. Aliases, operators and conversions are in none of those."""
    return registered_families().get(_registry_names(op)[0], "other")


def by_family(ops: Iterable[str]) -> dict[str, list[str]]:
    families = groupby(sorted(ops, key=_family_of), key=_family_of)
    return {family: list(names) for family, names in families}


def find_ops(library: Any) -> list[str]:
    found = {entry.name for entry in op_db if _has(library, entry.name)} | OWN_SAMPLES.keys()
    return sorted(found)


def uncompared_ops(ops: list[str]) -> list[str]:
    """The registered ops that none of `ops` stands for."""
    covered = {name for op in ops for name in _registry_names(op)}
    return sorted(registered_families().keys() - covered)


def has_arbitrary_values(op: str, sample: Sample) -> bool:
    """Whether only the dtype and shape of the results can be compared."""
    if op.startswith("nn.functional.dropout"):
        return bool(sample.kwargs.get("training", True) and 0 < sample.kwargs.get("p", 0.5) < 1)
    if op == "nn.functional.scaled_dot_product_attention":
        return bool(0 < sample.kwargs.get("dropout_p", 0) < 1)
    return _family_of(op) == "random" or op in ("empty", "empty_like", "new_empty")
