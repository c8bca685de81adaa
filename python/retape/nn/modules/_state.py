"""The part of Module that saves and loads state dicts."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from retape import _C, errors
from retape._C import Tensor, _nn
from retape._unreadable import Unreadable
from retape.nn.modules._members import Members, join
from retape.nn.modules._undo import undone_on_error, values_undone_on_error

_EXTRA_STATE = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def _copy_in(
    target: dict[str, Tensor], state: Mapping[str, Any], strict: bool
) -> _IncompatibleKeys:
    source = dict(state)
    for key, value in source.items():
        if key not in target:
            source[key] = _C.empty(0)  # only its name matters
        elif isinstance(value, Unreadable):
            value._raise()
        elif not isinstance(value, Tensor):
            raise TypeError(f"load_state_dict: '{key}' is a {type(value).__name__}, not a tensor")
    return _IncompatibleKeys(*_nn.load_state(target, source, strict))


def _storage(value: object) -> tuple[int, int] | None:
    return value._shared_storage() if isinstance(value, Tensor) else None


class State(Members):
    """The methods that a subclass may override have PyTorch's signatures."""

    # `_load_from_state_dict` finds it in `local_metadata`, to tell older layouts apart.
    _version: int = 1

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(State, method)

    def _own_state(self) -> Iterator[tuple[str, Tensor]]:
        yield from self._present("parameter")
        for name, buffer in self._present("buffer"):
            if name not in self._non_persistent_buffers_set:
                yield name, buffer

    def get_extra_state(self) -> Any:
        """Override it, and set_extra_state, to put something else in the state dict too."""
        raise NotImplementedError(f"{type(self).__name__} has no get_extra_state method")

    def set_extra_state(self, state: Any) -> None:
        """Takes back what get_extra_state gave."""
        raise NotImplementedError(f"{type(self).__name__} has no set_extra_state method")

    # ---- Saving

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """The parameters and persistent buffers, detached but not copied."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = {"version": self._version}
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._present("module"):
            child.state_dict(
                destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
            )
        return destination

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Adds this module's own state, without that of its children."""
        for name, tensor in self._own_state():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if self._overrides("get_extra_state"):
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    # ---- Loading

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> _IncompatibleKeys:
        """Copies values in. Its error lists every key that does not fit, and changes nothing."""
        if isinstance(state_dict, Unreadable):
            state_dict._raise()
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, got {type(state_dict).__name__}")
        modules = list(self.named_modules(remove_duplicate=False))
        target = {join(path, name): t for path, part in modules for name, t in part._own_state()}
        methods = "_load_from_state_dict", "set_extra_state"
        if not any(part._overrides(method) for _, part in modules for method in methods):
            # All is checked before the first write, so no copy has to be kept.
            return _copy_in(target, state_dict, strict)

        # A source may share memory with a target, as when a module loads its own state dict with
        # names swapped.
        written = set(map(_storage, target.values())) - {None}
        state = {
            k: v.detach().clone() if _storage(v) in written else v for k, v in state_dict.items()
        }
        keys = _IncompatibleKeys([], [])
        messages: list[str] = []
        with undone_on_error(self), values_undone_on_error(self):
            self._load_tree(state, "", getattr(state_dict, "_metadata", {}), keys, messages)
            lines = [
                f"{title} keys: " + ", ".join(f'"{name}"' for name in names)
                for title, names in zip(("missing", "unexpected"), keys, strict=True)
                if strict and names
            ]
            if lines or messages:
                opening = "load_state_dict: the state does not fit the module:"
                raise errors.ValueError("\n  ".join([opening, *lines, *messages]))
        return keys

    def _load_tree(
        self,
        state: dict[str, Any],
        prefix: str,
        metadata: Mapping[str, Any],
        keys: _IncompatibleKeys,
        messages: list[str],
    ) -> None:
        self._load_from_state_dict(
            state, prefix, metadata.get(prefix[:-1], {}), True, *keys, messages
        )
        parts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in state.items():
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if dot and key.startswith(prefix):
                parts[name][key] = value
        for name, child in self._present("module"):
            child._load_tree(parts[name], f"{prefix}{name}.", metadata, keys, messages)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads this module's own state. Its children then get their parts of `state_dict`."""
        target = {prefix + name: tensor for name, tensor in self._own_state()}
        expected = set(target)
        missing: list[str] = []
        try:
            source = {key: state_dict[key] for key in target if key in state_dict}
            missing = _copy_in(target, source, False).missing_keys
        except (errors.ShapeError, errors.DTypeError) as error:
            error_msgs += str(error).split("\n  ")[1:] or [str(error)]
        if self._overrides("set_extra_state"):
            expected.add(key := prefix + _EXTRA_STATE)
            if key in state_dict:
                self.set_extra_state(state_dict[key])
            else:
                missing.append(key)
        if not strict:
            return
        missing_keys += missing
        children = {name for name, _ in self._present("module")}
        for key in state_dict:
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and key not in expected and not (dot and name in children):
                unexpected_keys.append(key)
