"""Finding the op whose backward makes a NaN. The mode belongs to its thread."""

import os
import threading
import traceback

from retape._C import _scopes

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _Switch(threading.local):
    """None when the mode is off, and otherwise whether it checks for NaN."""

    check_nan: bool | None = None


_switch = _Switch()


def _describe_caller() -> str:
    frames = [frame for frame in traceback.extract_stack() if _PACKAGE not in frame.filename]
    return "".join(traceback.format_list(frames)).rstrip()


def _set(check_nan: bool | None) -> bool | None:
    before = _switch.check_nan
    if check_nan != before:
        if before is not None:
            _scopes.leave_anomaly()
        if check_nan is not None:
            _scopes.enter_anomaly(check_nan, _describe_caller)
        _switch.check_nan = check_nan
    return before


class detect_anomaly:
    """Inside it, a backward that makes a NaN raises, with the traceback of its forward."""

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._before = _set(self._check_nan)

    def __exit__(self, *exception: object) -> None:
        _set(self._before)


class set_detect_anomaly:
    """Sets the mode at once, so it also works as a plain call."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _set(check_nan if mode else None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _set(self._before)
