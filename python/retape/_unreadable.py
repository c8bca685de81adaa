"""What stands in for an entry of a file that retape cannot give back."""

from typing import Any, NoReturn, final

from retape import errors


@final
class Unreadable:
    """An entry such as an object of an unknown class. Any use raises an IoError that says why."""

    __module__ = "retape.io"

    def __init__(self, message: str) -> None:
        self._message = message

    def __repr__(self) -> str:
        return f"<{self._message}>"

    def _raise(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise errors.IoError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        # Copying and pickling look for special names. Any other must not raise AttributeError,
        # which would make `getattr(args, "lr", 0.1)` take its default.
        if name.startswith("_"):
            raise AttributeError(name)
        self._raise()

    __bool__ = __len__ = __iter__ = __contains__ = __getitem__ = __call__ = _raise
    __int__ = __float__ = __index__ = __fspath__ = __array__ = _raise
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = _raise
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = _raise
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmatmul__ = _raise
    __hash__ = object.__hash__
