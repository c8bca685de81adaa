"""A module's parameters, buffers or children as a dict that can be written to."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import ItemsView, Iterator, KeysView, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retape.nn.modules._members import Kind, Members


class MemberView(MutableMapping[str, Any]):
    """As in PyTorch, any tensor may stand for a parameter here. A loop sees them as they were."""

    def __init__(self, owner: Members, kind: Kind) -> None:
        self._owner, self._kind = owner, kind

    def __contains__(self, name: Any) -> bool:
        return self._owner._kinds.get(name) == self._kind

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return vars(self._owner)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._owner._check_member(name, self._kind, value, takes_any_tensor=True)
        self._owner._store(name, self._kind, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self._owner, name)

    def copy(self) -> OrderedDict[str, Any]:
        return OrderedDict(self._owner._own(self._kind))

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __reversed__(self) -> Iterator[str]:
        return reversed(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def keys(self) -> KeysView[str]:
        return self.copy().keys()

    def values(self) -> ValuesView[Any]:
        return self.copy().values()

    def items(self) -> ItemsView[str, Any]:
        return self.copy().items()

    def popitem(self) -> tuple[str, Any]:
        name, _ = self.copy().popitem()
        return name, self.pop(name)

    def clear(self) -> None:
        for name in self:
            del self[name]

    def __repr__(self) -> str:
        return repr(dict(self.items()))


class MembersOf:
    """The attribute that gives a MemberView. Assigning a dict to it replaces those members."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def __get__(self, owner: Members, cls: type | None = None) -> MemberView:
        return MemberView(owner, self._kind)

    def __set__(self, owner: Members, members: Any) -> None:
        new = dict(members)
        for name, value in new.items():
            owner._check_member(name, self._kind, value, takes_any_tensor=True)
        # Programs make a module with parameters of its own from a copy of another's __dict__.
        owner._unshare()
        view = MemberView(owner, self._kind)
        transient = owner._non_persistent_buffers_set & new.keys()
        view.clear()
        view.update(new)
        owner._non_persistent_buffers_set |= transient
