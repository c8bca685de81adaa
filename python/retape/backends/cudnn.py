"""The switches of convolutions on a card.

`allow_tf32` starts on, and `deterministic` off. Convolutions always run on cuDNN, so
`enabled = False` gives what PyTorch's own kernels would: the same bits on every run, and no TF32.
`benchmark` is a hint that changes nothing, since cuDNN's heuristics choose each algorithm.
"""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType

from retape._C import _cuda

allow_tf32: bool
deterministic: bool
enabled: bool
benchmark = False

# PyTorch has several switches where C++ has one.
_asked = {"allow_tf32": True, "deterministic": False, "enabled": True, "algorithms": False}


def _ask(switch: str, mode: bool) -> None:
    if not isinstance(mode, bool):
        raise TypeError(f"expected True or False, got {type(mode).__name__}")
    _asked[switch] = mode
    _cuda.set_allow_tf32(_cuda.matmul_tf32(), _asked["allow_tf32"] and _asked["enabled"])
    _cuda.set_deterministic(
        _asked["deterministic"] or _asked["algorithms"] or not _asked["enabled"]
    )


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Whether cards use only kernels that give the same bits on every run."""
    _ask("algorithms", mode)


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given."""
    return _asked["algorithms"]


def is_available() -> bool:
    """Whether there is a card, which always comes with cuDNN."""
    return _cuda.is_available()


@contextlib.contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    *,
    deterministic: bool = False,
    allow_tf32: bool = True,
) -> Iterator[None]:
    """Sets all four switches until the end of the block."""
    module = sys.modules[__name__]
    wanted = {
        "enabled": enabled,
        "benchmark": benchmark,
        "deterministic": deterministic,
        "allow_tf32": allow_tf32,
    }
    with contextlib.ExitStack() as restore:
        for name, mode in wanted.items():
            restore.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, mode)
        yield


def _switch(name: str) -> property:
    return property(lambda _: _asked[name], lambda _, mode: _ask(name, mode))


class _Switches(ModuleType):
    allow_tf32, deterministic, enabled = map(_switch, ["allow_tf32", "deterministic", "enabled"])


sys.modules[__name__].__class__ = _Switches
