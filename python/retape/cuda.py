"""NVIDIA cards. Without the CUDA plugin, a driver or a card, there are none."""

from typing import SupportsIndex

from retape._C._cuda import *  # noqa: F403
from retape.errors import OutOfMemoryError as OutOfMemoryError


def manual_seed(seed: SupportsIndex) -> None:
    """Does nothing: cards draw from the one default generator, which retape.manual_seed seeds."""


manual_seed_all = manual_seed
