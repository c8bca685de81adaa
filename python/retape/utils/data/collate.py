"""From samples to a batch."""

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
        return {key: default_collate([item[key] for item in batch]) for key in first}
    if isinstance(first, Sequence):
        if any(len(item) != len(first) for item in batch):
            raise errors.ShapeError("default_collate: the samples differ in length")
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return type(first)(*fields) if hasattr(first, "_fields") else fields
    raise TypeError(f"default_collate: it cannot stack {type(first).__name__}; pass a collate_fn")


def fetch(dataset: Any, indices: list[Any], collate_fn: Any) -> Any:
    """The batch of those samples. Rows of tensors are gathered at once, not one by one."""
    getter = type(dataset).__getitem__
    if getter is Subset.__getitem__:
        return fetch(dataset.dataset, [dataset.indices[i] for i in indices], collate_fn)
    if getter is TensorDataset.__getitem__ and collate_fn is default_collate:
        return list(dataset[tensor([int(index) for index in indices])])
    if getattr(dataset, "__getitems__", None):
        return collate_fn(dataset.__getitems__(indices))
    return collate_fn([dataset[index] for index in indices])
