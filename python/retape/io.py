"""Files: safetensors, NumPy's .npy and .npz, PyTorch's .pt, CSV and IDX."""

import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, Literal, NamedTuple

from retape import _C, _types, errors
from retape._C import Tensor

_Path = str | os.PathLike[str]
_DEEPEST_NESTING = 64


class StateDict(dict[str, Tensor]):
    """A file's tensors by dotted name. A key that names none may name metadata or a nested part.

    A saved list comes back as such a part, whose keys are "0", "1" and so on.
    """

    def __init__(
        self, tensors: Mapping[str, Tensor] | None = None, metadata: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(tensors or {})
        self.metadata = dict(metadata or {})

    def under(self, prefix: str) -> "StateDict":
        """The part whose names start with a prefix, such as "model.", without that prefix."""

        def part(whole: Mapping[str, Any]) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in whole.items() if k.startswith(prefix)}

        return StateDict(part(self), part(self.metadata))

    def __missing__(self, key: str | int) -> Any:
        name = str(key)
        if name in self:
            return self[name]
        if name in self.metadata:
            return self.metadata[name]
        part = self.under(f"{name}.")
        if not part and not part.metadata:
            raise KeyError(key)
        return part


def _leaf(value: object, name: str) -> Tensor | str:
    if isinstance(value, Tensor | str):
        return value
    if isinstance(value, _types.dtype | _types.device):
        return str(value)
    if hasattr(value, "__array__") and hasattr(value, "filled"):
        raise TypeError(f"save: {name or 'the array'} is masked; save its filled() form")
    if hasattr(value, "__array__"):
        return _C.tensor(value, device="cpu")
    if isinstance(value, int) and value >= 2**63:  # as a seed may be
        return hex(value)
    if isinstance(value, numbers.Integral):
        return _C.tensor(value, device="cpu")
    if isinstance(value, float | complex):
        dtype = _types.float64 if isinstance(value, float) else _types.complex128
        return _C.tensor(value, dtype=dtype, device="cpu")
    advice = "; save its state_dict()" if hasattr(value, "state_dict") else ""
    raise TypeError(f"save: {name or 'the object'} is a {type(value).__name__}{advice}")


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, Tensor | str]]:
    name = ".".join(path)
    if len(path) > _DEEPEST_NESTING:
        raise errors.ValueError(f"save: the object is nested more than {_DEEPEST_NESTING} deep")
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            if not isinstance(key, str | int):
                raise TypeError(f"save: a key is a str or an int, got {type(key).__name__}")
            yield from _leaves(item, (*path, str(key)))
        if isinstance(value, StateDict):
            yield from ((".".join((*path, key)), text) for key, text in value.metadata.items())
    elif value is not None:
        yield name, _leaf(value, name)


def save(
    obj: object,
    f: _Path | IO[bytes],
    *,
    metadata: Mapping[str, str] | None = None,
    format: Literal["safetensors", "npy", "npz", "pytorch"] | None = None,
    compress: bool = False,
) -> None:
    """Saves a tensor, or nested dicts, lists and tuples of tensors, numbers and strings.

    Without a format, a path's ending decides, and safetensors is the default.
    """
    state = StateDict()
    for name, value in _leaves(obj, ()):
        part: dict[str, Any] = state.metadata if isinstance(value, str) else state
        if name in part:
            raise errors.ValueError(f'save: two values flatten to the name "{name}"')
        part[name] = value
    state.metadata.update(metadata or {})
    if hasattr(f, "write"):
        f.write(_C._files.save(state, state.metadata, None, format, compress))
    else:
        _C._files.save(state, state.metadata, os.fsencode(f), format, compress)


def _placed(tensor: Tensor, map_location: Any) -> Tensor:
    """As in PyTorch, but every tensor counts as saved on "cpu"."""
    if callable(map_location):
        moved = map_location(tensor, "cpu")
        return tensor if moved is None else moved
    if isinstance(map_location, Mapping):
        return tensor.to(map_location.get("cpu", "cpu"))
    return tensor.to(map_location)


def load(
    f: _Path | IO[bytes],
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """A StateDict, or the tensor of a file that holds one without a name.

    No code is ever run, whatever `weights_only` says. `mmap` maps a safetensors file.
    """
    if hasattr(f, "read"):
        tensors, metadata = _C._files.load_from_bytes(f.read())
    else:
        tensors, metadata = _C._files.load(os.fsencode(f), bool(mmap))
    if map_location is not None:
        tensors = {name: _placed(tensor, map_location) for name, tensor in tensors.items()}
    return tensors[""] if list(tensors) == [""] and not metadata else StateDict(tensors, metadata)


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
) -> CsvTable:
    """A table of numbers, and a column of class labels if one is named."""
    if isinstance(columns, str) or isinstance(classes, str):
        raise TypeError("load_csv: columns and classes are lists of names, not strings")
    content = columns, label or "", classes, missing, dtype
    layout = delimiter, decimal, header, skip_lines, encoding or ""
    return CsvTable(*_C._files.load_csv(os.fsencode(path), *content, *layout))
