"""From samples to a batch."""

import copy
from collections import UserDict, UserList
from collections.abc import Mapping, Sequence
from typing import Any

from retape import _types, errors
from retape._C import Tensor, as_tensor, stack, tensor
from retape.utils.data.dataset import Subset, TensorDataset


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks tensors, arrays and numbers, inside any dicts, tuples and lists. Text stays a list."""
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, float):
        return tensor(list(batch), dtype=_types.float64)
    if isinstance(first, int):
        return tensor(list(batch))
    if hasattr(first, "__array__"):
        return stack([as_tensor(item) for item in batch])
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([item[key] for item in batch]) for key in first})
    if isinstance(first, Sequence):
        if any(len(item) != len(first) for item in batch):
            raise errors.ShapeError("default_collate: the samples differ in length")
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        if isinstance(first, tuple):
            return type(first)(*fields) if hasattr(first, "_fields") else fields
        return _like(first, fields)
    raise TypeError(f"default_collate: it cannot stack {type(first).__name__}; pass a collate_fn")


def _like(sample: Any, fields: dict[Any, Any] | list[Any]) -> Any:
    """The fields in the sample's own class, if that can be made to hold them."""
    if type(sample) is type(fields):
        return fields
    try:
        # Copying the sample keeps its attributes, but is safe only for these classes. The copy of
        # another may share its contents with the sample.
        if not isinstance(sample, dict | list | UserDict | UserList):
            return type(sample)(fields)
        batch: Any = copy.copy(sample)
        for key, field in fields.items() if isinstance(fields, dict) else enumerate(fields):
            batch[key] = field
        return batch
    except TypeError:
        return fields


def fetch(dataset: Any, indices: list[Any], collate_fn: Any) -> Any:
    """The batch of those samples. Rows of tensors are gathered at once, not one by one."""
    getter = type(dataset).__getitem__
    if getter is Subset.__getitem__ and isinstance(dataset, Subset):
        return fetch(dataset.dataset, dataset._outer(indices), collate_fn)
    if getter is TensorDataset.__getitem__ and collate_fn is default_collate:
        return list(dataset[tensor([int(index) for index in indices])])
    if getattr(dataset, "__getitems__", None):
        return collate_fn(dataset.__getitems__(indices))
    return collate_fn([dataset[index] for index in indices])
