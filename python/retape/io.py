"""Files: PyTorch's .pt, safetensors, NumPy's .npy and .npz, CSV and IDX."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, Literal, NamedTuple

from retape import _C, _types
from retape._C import Tensor
from retape._flat import StateDict as StateDict
from retape._unreadable import Unreadable as Unreadable

_Path = str | os.PathLike[str]


def save(
    obj: object,
    f: _Path | IO[bytes],
    *,
    metadata: Mapping[str, str] | None = None,
    format: Literal["safetensors", "npy", "npz", "pytorch"] | None = None,
    compress: bool = False,
) -> None:
    """Saves tensors, NumPy arrays and plain Python values, nested in any way, for `load`.

    Without a format, a path's ending decides, and PyTorch's format is the default. What `load`
    could not give back raises, and then an older file stays as it was.
    """
    notes, is_flat = dict(metadata or {}), False
    if isinstance(obj, StateDict) and all(
        type(name) is str and isinstance(value, Tensor) for name, value in obj.items()
    ):
        notes, is_flat = obj.metadata | notes, True
        obj = {name: tensor.detach() for name, tensor in obj.items()}
    if hasattr(f, "write"):
        f.write(_C._files.save(obj, is_flat, notes, None, format, compress))
    else:
        _C._files.save(obj, is_flat, notes, os.fsencode(f), format, compress)


def _placing(map_location: Any) -> Callable[[Tensor], Tensor | None] | None:
    """What moves a storage, as in PyTorch, but every storage counts as saved on "cpu"."""
    if map_location is None:
        return None
    if callable(map_location):
        return lambda storage: map_location(storage, "cpu")
    device = map_location.get("cpu", "cpu") if isinstance(map_location, Mapping) else map_location
    return lambda storage: storage.to(device)


def _load(f: _Path | IO[bytes], map_location: Any, mmap: bool | None, flat: bool) -> Any:
    source = (f.read(), False) if hasattr(f, "read") else (os.fsencode(f), True)
    value, metadata = _C._files.load(*source, bool(mmap), flat, _placing(map_location))
    if metadata is None:
        return value
    is_lone = not flat and list(value) == [""] and not metadata
    return value[""] if is_lone else StateDict(value, metadata)


def load(
    f: _Path | IO[bytes],
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """The object that was saved, with its tensors on the CPU unless `map_location` moves them.

    A file that holds only dotted names gives a StateDict. No code is ever run, whatever
    `weights_only` says, so an entry that needs code is an Unreadable. `mmap` maps safetensors.
    """
    return _load(f, map_location, mmap, flat=False)


def load_flat(
    f: _Path | IO[bytes], map_location: Any = None, *, mmap: bool | None = None
) -> StateDict:
    """Any file as C++ sees it: tensors by dotted name, numbers among them, and text as metadata."""
    state: StateDict = _load(f, map_location, mmap, flat=True)
    return state


def load_idx(path: _Path) -> Tensor:
    """A file in MNIST's format, gzipped or not."""
    return _C._files.load_idx(os.fsencode(path))


class CsvTable(NamedTuple):
    values: Tensor
    columns: list[str]
    labels: Tensor | None
    classes: list[str]


def load_csv(
    path: _Path,
    *,
    columns: Sequence[str] = (),
    label: str | None = None,
    classes: Sequence[str] = (),
    missing: float | None = None,
    dtype: _types.dtype | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    encoding: str | None = None,
    keep_empty_rows: bool | None = None,
) -> CsvTable:
    """A table of numbers, and a column of class labels if one is named."""
    if isinstance(columns, str) or isinstance(classes, str):
        raise TypeError("load_csv: columns and classes are lists of names, not strings")
    content = columns, label or "", classes, missing, dtype
    layout = delimiter, decimal, header, skip_lines, encoding or "", keep_empty_rows
    return CsvTable(*_C._files.load_csv(os.fsencode(path), *(content + layout)))
