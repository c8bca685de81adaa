"""The events are those that PyTorch's SummaryWriter writes."""

import io

import numpy as np
import torch.utils.tensorboard
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import retape as rt


def events_of(writer_class, folder):
    random = np.random.default_rng(0)
    values = random.normal(size=1000)
    with writer_class(str(folder)) as writer:
        writer.add_scalar("a", 0.1, 3, 1.5)
        writer.add_scalar("b", 0.1, None, 1.5, new_style=True)
        writer.add_scalar("c", 0.1, 3, 1.5, new_style=True, double_precision=True)
        writer.add_scalars("d/e", {"f": 1, "g": 2}, 4, 1.5)
        writer.add_text("h", "text", 5, 1.5)
        for bins in "tensorflow", "fd", 30, [-1, 0, 0.25, 1]:
            for max_bins in None, 2, 7:
                writer.add_histogram("i", values, 6, bins, 1.5, max_bins)
        writer.add_histogram("j", np.ones(3), 6, 5, 1.5)
        writer.add_image("k", random.normal(size=(4, 5, 6)), 7, 1.5)
        writer.add_image("l", random.random((5, 6)), 7, 1.5, "WH")
        writer.add_images("m", random.random((11, 5, 6, 1), np.float32), 7, 1.5, "NHWC")
    for file in sorted(folder.rglob("*tfevents*"), key=lambda path: path.parent):
        for event in LegacyEventFileLoader(str(file)).Load():
            if event.HasField("summary"):
                yield file.parent.relative_to(folder), event, take_inexact(event.summary.value[0])


def take_inexact(value):
    """Removes the sums, which depend on the order of adding, and replaces a PNG by its pixels."""
    if value.HasField("image"):
        png = io.BytesIO(value.image.encoded_image_string)
        value.image.encoded_image_string = Image.open(png).tobytes()
    sums = value.histo.sum, value.histo.sum_squares
    if value.HasField("histo"):
        value.histo.sum = value.histo.sum_squares = 0
    return sums


def test_the_events_are_pytorchs(tmp_path):
    ours = list(events_of(rt.utils.tensorboard.SummaryWriter, tmp_path / "ours"))
    theirs = list(events_of(torch.utils.tensorboard.SummaryWriter, tmp_path / "theirs"))
    assert len(ours) == len(theirs) == 22
    for a, b in zip(ours, theirs, strict=True):
        assert a[:2] == b[:2]
        np.testing.assert_allclose(a[2], b[2], rtol=1e-12)
