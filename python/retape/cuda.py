"""NVIDIA cards. Without the CUDA plugin, a driver or a card, there are none."""

from typing import SupportsIndex

from retape import random as _random
from retape._C._cuda import *  # noqa: F403
from retape._C._cuda import is_available as is_available
from retape.errors import OutOfMemoryError as OutOfMemoryError


def manual_seed(seed: SupportsIndex) -> None:
    """Seeds the default generator, which cards share with the CPU, if there is a card."""
    if is_available():
        _random.manual_seed(seed)


manual_seed_all = manual_seed
