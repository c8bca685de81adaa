"""The default generator. Its seed is 0 until it is set."""

import os
from typing import SupportsIndex

from retape._C import Generator, Tensor, default_generator


def manual_seed(seed: SupportsIndex) -> Generator:
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds it from the system's entropy, and returns that seed."""
    return manual_seed(int.from_bytes(os.urandom(8))).initial_seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)
