"""NVIDIA cards. Without the CUDA plugin, a driver or a card, there are none."""

import importlib
from types import ModuleType
from typing import SupportsIndex

from retape import random as _random
from retape._C._cuda import current_device as current_device
from retape._C._cuda import device_count as device_count
from retape._C._cuda import empty_cache as empty_cache
from retape._C._cuda import is_available as is_available
from retape._C._cuda import max_memory_allocated as max_memory_allocated
from retape._C._cuda import memory_allocated as memory_allocated
from retape._C._cuda import set_device as set_device
from retape._C._cuda import synchronize as synchronize
from retape._graphs import CUDAGraph as CUDAGraph
from retape._graphs import Graph as Graph
from retape._graphs import graph as graph
from retape._graphs import is_current_stream_capturing as is_current_stream_capturing
from retape._streams import Event as Event
from retape._streams import ExternalStream as ExternalStream
from retape._streams import Stream as Stream
from retape._streams import current_stream as current_stream
from retape._streams import default_stream as default_stream
from retape._streams import device as device
from retape._streams import set_stream as set_stream
from retape._streams import stream as stream
from retape.errors import OutOfMemoryError as OutOfMemoryError


def manual_seed(seed: SupportsIndex) -> None:
    """Seeds the default generator, which cards share with the CPU, if there is a card."""
    if is_available():
        _random.manual_seed(seed)


manual_seed_all = manual_seed


def __getattr__(name: str) -> ModuleType:
    # amp builds on the optimisers, which build on this module.
    if name != "amp":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("retape.cuda.amp")
