"""The default generator. Until it is seeded, each process has a seed of its own."""

import os
from typing import SupportsIndex

from retape._C import Generator, Tensor, _generator_in_use


def manual_seed(seed: SupportsIndex) -> Generator:
    return _generator_in_use().manual_seed(seed)


def seed() -> int:
    """Seeds it from the system's entropy, and returns that seed."""
    return manual_seed(int.from_bytes(os.urandom(8))).initial_seed()


def initial_seed() -> int:
    """Giving it to manual_seed repeats a run that was not seeded."""
    return _generator_in_use().initial_seed()


def get_rng_state() -> Tensor:
    return _generator_in_use().get_state()


def set_rng_state(new_state: Tensor) -> None:
    _generator_in_use().set_state(new_state)
