"""Checks for tests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from retape import _C, _types
from retape._C import Tensor, _checks
from retape.autograd._arguments import CheckedFunction


def _as_tensor(value: Any) -> Tensor:
    """A plain number keeps all its digits."""
    if isinstance(value, float | complex):
        wide = _types.float64 if isinstance(value, float) else _types.complex128
        return _C.tensor(value, dtype=wide)
    return _C.as_tensor(value)


def _difference(actual: Any, expected: Any, settings: tuple[Any, ...]) -> str:
    keys: Sequence[Any]
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            return f"only one side has the keys {sorted(actual.keys() ^ expected.keys(), key=str)}"
        keys = list(actual)
    elif isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        if len(actual) != len(expected):
            return f"the lengths differ: {len(actual)}, expected {len(expected)}"
        keys = range(len(actual))
    elif any(value is None or isinstance(value, str) for value in (actual, expected)):
        same = type(actual) is type(expected) and actual == expected
        return "" if same else f"got {actual!r}, expected {expected!r}"
    else:
        return _checks.difference(_as_tensor(actual), _as_tensor(expected), *settings)
    for key in keys:
        if found := _difference(actual[key], expected[key], settings):
            return f"in item [{key!r}], {found}"
    return ""


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raises AssertionError unless tensors, or sequences or mappings of them, are close."""
    settings = rtol, atol, equal_nan, check_device, check_dtype, check_stride
    if found := _difference(actual, expected, settings):
        raise AssertionError(msg(found) if callable(msg) else msg or found)


def opcheck(
    op: Callable[..., Any],
    inputs: Any,
    *,
    eps: float | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
    float32_tol: float = 1e-4,
    device: _types.DeviceLike | None = None,
    raise_exception: bool = True,
) -> dict[str, str]:
    """Gives `op(*inputs)` the checks that built-in ops get.

    Returns "passed", "failed" or "skipped" for each, or raises AssertionError with the report.
    """
    checked = CheckedFunction(op, inputs)
    settings = eps, atol, rtol, nondet_tol, fast_mode, False
    passed, text, outcomes = _checks.opcheck(checked, checked.inputs, settings, float32_tol, device)
    checked.raise_interrupt()
    if not passed and raise_exception:
        raise AssertionError(text)
    return dict(outcomes)
