"""TensorBoard's event files, written without the tensorboard package."""

import operator
import os
import time
from collections.abc import Mapping
from typing import Any, Self

from retape import _types, errors
from retape._C import Tensor, _events, as_tensor

__all__ = ["SummaryWriter"]


class SummaryWriter:
    """Each event is in its file when the call returns, so a run that is killed loses none.

    Nothing ever waits in a queue, which meets any `max_queue` and `flush_secs`.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        started = time.strftime("%b%d_%H-%M-%S")
        self.log_dir = log_dir or f"runs/{started}_{os.uname().nodename}{comment}"
        self._writer = _events.open(os.fsencode(self.log_dir), purge_step, filename_suffix)

    def get_logdir(self) -> str | os.PathLike[str]:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        value, step = _number(scalar_value), _step(global_step)
        _events.add_scalar(self._writer, tag, value, step, walltime, new_style, double_precision)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Several curves in one chart. Each gets a subfolder."""
        values = {tag: _number(value) for tag, value in tag_scalar_dict.items()}
        _events.add_scalars(self._writer, main_tag, values, _step(global_step), walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """`bins` is a count, the edges, or the name of one of NumPy's rules, such as "auto"."""
        values = values.detach() if isinstance(values, Tensor) else _doubles(values)
        count, edges = None, None
        if isinstance(bins, str):
            edges = None if bins == "tensorflow" else _edges_by_rule(values, bins)
        elif getattr(bins, "ndim", 0) == 0 and hasattr(bins, "__index__"):
            count = operator.index(bins)
        elif (edges := _doubles(bins)).numel() == 0:
            raise errors.ValueError("add_histogram: bins holds no edges")
        step = _step(global_step)
        _events.add_histogram(self._writer, tag, values, step, count, edges, walltime, max_bins)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """It takes uint8, or values from 0 to 1."""
        image = (
            img_tensor if isinstance(img_tensor, Tensor) else as_tensor(img_tensor, device="cpu")
        )
        _events.add_image(self._writer, tag, image, _step(global_step), walltime, dataformats)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch, eight in a row."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        _events.add_text(self._writer, tag, text_string, _step(global_step), walltime)

    def flush(self) -> None:
        """Waits until the events are on the disk, where they also outlast a power cut."""
        _events.flush(self._writer)

    def close(self) -> None:
        """A later event starts a new file."""
        _events.close(self._writer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _number(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _step(global_step: int | None) -> int:
    return 0 if global_step is None else int(global_step)


def _doubles(values: Any) -> Tensor:
    return as_tensor(values, _types.float64, "cpu")


def _edges_by_rule(values: Tensor, rule: Any) -> Tensor:
    import numpy

    return _doubles(numpy.histogram_bin_edges(_doubles(values[values.isfinite()]).numpy(), rule))
