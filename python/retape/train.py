"""Training checkpoints, in the format that C++ programs read and write."""

import json
import numbers
import os
from collections.abc import Mapping
from typing import Any, Self

from retape import _types, errors
from retape._C import Generator, Tensor, _training, tensor
from retape._other_generators import OtherGenerators

# A note in each part that tells how its dotted names nest.
_STRUCTURE = "python-structure"

_Tensors = dict[str, Tensor]
_Notes = dict[str, str]


class Checkpoint:
    """All that a run needs to go on with the same bits, in one safetensors file.

        checkpoint = retape.train.Checkpoint(model=net, optimizer=adam, loader=loader)

    A part is anything with `state_dict` and `load_state_dict`, a Generator, or a dict, which is
    refilled. The default generator is always one, as "generator", and the global generators of
    `random` and NumPy are another.
    """

    def __init__(self, **parts: Any) -> None:
        self._parts = [_Part("python_generators", OtherGenerators(), is_optional=True)]
        for name, part in parts.items():
            self.add(name, part)

    def add(self, name: str, part: Any) -> Self:
        added = _Part(name, part)
        _training.check_parts([*self._parts, added])
        self._parts.append(added)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """An older file stays whole until the new one is."""
        _training.save_checkpoint(self._parts, os.fsencode(path))

    def load(self, path: str | os.PathLike[str]) -> None:
        """The file must have every part, and may have more. If this raises, no part has changed."""
        _training.load_checkpoint(self._parts, os.fsencode(path))


class _Part:
    """Shows a part to C++, as tensors and notes under dotted names."""

    def __init__(self, name: str, part: Any, is_optional: bool = False) -> None:
        if not isinstance(part, dict | Generator) and not hasattr(part, "load_state_dict"):
            raise TypeError(
                f"Checkpoint: {name} is {type(part).__name__}, which has no load_state_dict; "
                "put plain values in a dict"
            )
        self.name, self.part, self.is_optional = name, part, is_optional
        self.can_check = isinstance(part, dict) or hasattr(part, "check_state_dict")

    def get(self) -> tuple[_Tensors, _Notes]:
        tensors: _Tensors = {}
        state = self.part if isinstance(self.part, dict) else self.part.state_dict()
        structure = _take_apart(state, "", tensors)
        return tensors, {_STRUCTURE: json.dumps(structure, separators=(",", ":"))}

    def check(self, tensors: _Tensors, notes: _Notes) -> None:
        state = self._state(tensors, notes)
        if not isinstance(self.part, dict):
            self.part.check_state_dict(state)

    def set(self, tensors: _Tensors, notes: _Notes) -> None:
        state = self._state(tensors, notes)
        if isinstance(self.part, dict):
            state = _refilled(self.part, state)
            self.part.clear()
            self.part.update(state)
        else:
            self.part.load_state_dict(state)

    def _state(self, tensors: _Tensors, notes: _Notes) -> Any:
        if _STRUCTURE not in notes:
            return tensors
        try:
            return _put_together(json.loads(notes[_STRUCTURE]), "", tensors)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise errors.IoError(f"Checkpoint: part {self.name} is damaged: {error!r}") from error


def _refilled(old: Any, new: Any) -> Any:
    """`new`, in the tensors that `old` has in the same places, which an optimiser may hold."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _refilled(old.get(key), item) for key, item in new.items()}
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        return type(new)(map(_refilled, old, new))
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        if old.requires_grad and old.is_leaf and (old.shape, old.dtype) == (new.shape, new.dtype):
            old.detach().copy_(new)
            return old
        return new.to(old.device)
    return new


def _take_apart(value: Any, path: str, tensors: _Tensors) -> Any:
    """Moves the tensors and numbers into `tensors`, and returns the rest in a form for JSON."""
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        return [
            "dict",
            [[k, _take_apart(item, f"{path}{k}.", tensors)] for k, item in value.items()],
        ]
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [_take_apart(item, f"{path}{i}.", tensors) for i, item in enumerate(value)]]
    if value is None or isinstance(value, str):
        return ["plain", value]

    name = path[:-1]
    if name in tensors:
        raise errors.ValueError(f'Checkpoint: two entries are both named "{name}"')
    if isinstance(value, Tensor):
        tensors[name] = value
        return ["tensor", None]
    if isinstance(value, bool):
        tensors[name] = tensor(value)
    elif isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            return ["plain", int(value)]
        tensors[name] = tensor(int(value))
    elif isinstance(value, numbers.Real):
        tensors[name] = tensor(float(value), dtype=_types.float64)
    else:
        raise TypeError(f'Checkpoint: "{name}" is {type(value).__name__}, which it cannot save')
    return ["number", None]


def _put_together(structure: Any, path: str, tensors: _Tensors) -> Any:
    kind, content = structure
    if kind == "dict":
        return {key: _put_together(item, f"{path}{key}.", tensors) for key, item in content}
    if kind in ("list", "tuple"):
        items = [_put_together(item, f"{path}{i}.", tensors) for i, item in enumerate(content)]
        return items if kind == "list" else tuple(items)
    if kind == "plain":
        return content
    return tensors[path[:-1]] if kind == "tensor" else tensors[path[:-1]].item()
