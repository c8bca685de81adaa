"""The flat view of a file, which is the one that C++ has."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from retape._C import Tensor
from retape._unreadable import Unreadable


def _parts_of(names: Iterable[str]) -> Iterator[str]:
    for name in names:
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
        # With these, `in` answers for an absent name without reading all the others.
        self._parts = set(_parts_of([*self, *self.metadata]))

    def under(self, prefix: str) -> "StateDict":
        """The part whose names start with a prefix, such as "model.", without that prefix."""

        def part(whole: Mapping[str, Any]) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in whole.items() if k.startswith(prefix)}

        tensors = part(self)
        for outer in () if tensors else _parts_of([prefix]):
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
        return name in self._parts and any(
            other.startswith(f"{name}.") for other in (*self, *self.metadata)
        )

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
