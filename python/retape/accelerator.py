"""The cards, under the names that PyTorch has for any kind of them."""

from retape._C._cuda import device_count as device_count
from retape._C._cuda import is_available as is_available
from retape._C._cuda import synchronize as synchronize
from retape._types import device


def current_accelerator(check_available: bool = False) -> device | None:
    return device("cuda") if is_available() else None
