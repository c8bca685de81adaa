"""The flat view of a file, which is the one that C++ has."""

import bisect
from collections.abc import Iterator, Mapping
from typing import Any

from retape._C import Tensor
from retape._unreadable import Unreadable


def _outer_names(name: str) -> Iterator[str]:
    while "." in name:
        name = name.rpartition(".")[0]
        yield name


class StateDict(dict[str, Tensor]):
    """A file's tensors by dotted name. A key that names none may name metadata or a nested part.

    A list is such a part, whose keys are "0", "1" and so on.
    """

    __module__ = "retape.io"

    def __init__(
        self, tensors: Mapping[str, Tensor] | None = None, metadata: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(tensors or {})
        self.metadata = dict(metadata or {})
        self._sorted: tuple[object, list[str]] = None, []

    def under(self, prefix: str) -> "StateDict":
        """The part whose names start with a prefix, such as "model.", without that prefix."""

        def part(whole: Mapping[str, Any]) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in whole.items() if k.startswith(prefix)}

        tensors = part(self)
        for outer in () if tensors else _outer_names(prefix):
            if isinstance(entry := super().get(outer), Unreadable):
                entry._raise()
        return StateDict(tensors, part(self.metadata))

    def __missing__(self, key: str | int) -> Any:
        name = str(key)
        if super().__contains__(name):
            return self[name]
        if name in self.metadata:
            return self.metadata[name]
        part = self.under(f"{name}.")
        if not part and not part.metadata:
            raise KeyError(key)
        return part

    def __contains__(self, key: object) -> bool:
        name = str(key)
        if super().__contains__(name) or name in self.metadata:
            return True
        names, prefix = self._sorted_names(), f"{name}."
        position = bisect.bisect_left(names, prefix)
        return position < len(names) and names[position].startswith(prefix)

    def _sorted_names(self) -> list[str]:
        """With these, `in` answers for an absent name without reading all the others."""
        # A new name goes to a dict's end, and a deletion changes its size.
        stamp = [(len(names), next(reversed(names), None)) for names in (self, self.metadata)]
        if stamp != self._sorted[0]:
            self._sorted = stamp, sorted(map(str, (*self, *self.metadata)))
        return self._sorted[1]

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
