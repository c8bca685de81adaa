"""Event files, as the tensorboard package reads them."""

import io
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

import retape as rt
from retape.utils.tensorboard import SummaryWriter


def read(folder):
    keep_all = {"scalars": 0, "images": 0}
    return event_accumulator.EventAccumulator(str(folder), keep_all).Reload()


def curve(folder, tag):
    return [(event.step, event.value) for event in read(folder).Scalars(tag)]


def test_scalars_can_be_read_before_any_flush(tmp_path):
    writer = SummaryWriter(tmp_path / "new/run")
    values = [1, 0.5, np.float32(2), np.ones(1), rt.ones(1, 1, requires_grad=True) / 4, -rt.inf]
    for step, value in enumerate(values):
        writer.add_scalar("größe/a", value, 2**40 * step, walltime=step)
    events = read(writer.log_dir).Scalars("größe/a")
    assert [event.value for event in events] == [1, 0.5, 2, 1, 0.25, -rt.inf]
    assert [(e.step, e.wall_time) for e in events] == [(2**40 * i, i) for i in range(6)]


def test_text_and_exact_scalars(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_text("notes", "*naïve*", -3)
        writer.add_scalar("exact", 0.1, new_style=True, double_precision=True)
    run = read(tmp_path)
    (text,), (exact,) = run.Tensors("notes/text_summary"), run.Tensors("exact")
    assert (text.step, make_ndarray(text.tensor_proto)[0].decode()) == (-3, "*naïve*")
    assert make_ndarray(exact.tensor_proto) == 0.1
    assert run.SummaryMetadata("notes/text_summary").plugin_data.plugin_name == "text"


def test_several_curves_get_a_folder_each(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for step in range(2):
            writer.add_scalars("a/loss", {"train": step, "test": rt.tensor(5.0)}, step)
        with pytest.raises(ValueError, match="names a subfolder"):
            writer.add_scalars("a", {"b/..": 1})
    assert curve(tmp_path / "a_loss_train", "a/loss") == [(0, 0), (1, 1)]
    assert curve(tmp_path / "a_loss_test", "a/loss") == [(0, 5), (1, 5)]


@pytest.mark.parametrize("bins", ["tensorflow", 7, "auto", [-9, 0, 0.5, 9]])
def test_a_histogram_counts_the_finite_values(tmp_path, bins):
    values = rt.randn(500, dtype=rt.float64).numpy()
    SummaryWriter(tmp_path).add_histogram("h", rt.tensor([*values, rt.nan, rt.inf]), 1, bins)
    found = read(tmp_path).Histograms("h")[0].histogram_value
    assert (found.num, found.min, found.max) == (500, values.min(), values.max())
    assert (found.sum, found.sum_squares) == pytest.approx((values.sum(), values @ values))
    assert found.bucket == [0, *np.histogram(values, found.bucket_limit)[0]]
    assert sum(found.bucket) == 500


@np.errstate(over="ignore", invalid="ignore")  # TensorBoard's own percentiles overflow
def test_histograms_of_extreme_values(tmp_path):
    writer = SummaryWriter(tmp_path)
    for i, values in enumerate([[0], [1e300, -1e300], [1.7e308, -1.7e308, 0], [1e20, 1e20]]):
        for bins in "tensorflow", 4:
            writer.add_histogram(f"{i}{bins}", values, bins=bins)
            found = read(tmp_path).Histograms(f"{i}{bins}")[0].histogram_value
            assert sum(found.bucket) == len(values)
            assert found.bucket_limit == sorted(found.bucket_limit)


def test_images(tmp_path):
    pixels = rt.randint(0, 256, (9, 3, 4, 5), dtype=rt.uint8)
    with SummaryWriter(tmp_path) as writer:
        writer.add_image("i", pixels[0] / 255)
        writer.add_image("i", pixels[0].permute(1, 2, 0).numpy(), 1, dataformats="HWC")
        writer.add_image("i", pixels[0, 0], 2, dataformats="HW")
        writer.add_images("i", pixels, 3)
        with pytest.raises(ValueError, match="dataformats"):
            writer.add_image("i", pixels[0].permute(2, 1, 0))
    grid = rt.vision.make_grid(pixels, padding=0)
    expected = [pixels[0], pixels[0], pixels[0, 0].expand(3, 4, 5), grid]
    for event, image in zip(read(tmp_path).Images("i"), expected, strict=True):
        assert (3, event.height, event.width) == image.shape
        found = Image.open(io.BytesIO(event.encoded_image_string))
        assert np.array_equal(found, image.permute(1, 2, 0).numpy())


def test_a_closed_writer_starts_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = SummaryWriter(comment="-x", filename_suffix=".y")
    monkeypatch.chdir("runs")
    for step in range(12):
        writer.add_scalar("a", step, step)
        writer.close()
    (folder,) = tmp_path.glob("runs/*-x")
    assert len(list(folder.glob("*.y"))) == 12
    assert curve(folder, "a") == [(step, step) for step in range(12)]


def test_threads_share_a_writer(tmp_path):
    with SummaryWriter(tmp_path) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: writer.add_image("i", rt.ones(1, 9, 9), step), range(100)))
    assert sorted(event.step for event in read(tmp_path).Images("i")) == list(range(100))


def test_a_killed_run_keeps_its_events_and_is_resumed(tmp_path):
    program = """
import itertools, sys, retape
writer = retape.utils.tensorboard.SummaryWriter(sys.argv[1])
for step in itertools.count():
    writer.add_scalar("loss", step, step)
    writer.add_image("noise", retape.rand(3, 16, 16), step)
    print(step, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdout=subprocess.PIPE) as run:
        printed = [run.stdout.readline() for _ in range(30)]
        run.kill()
        printed += run.stdout.readlines()
    steps = [step for step, _ in curve(tmp_path, "loss")]
    assert run.returncode == -signal.SIGKILL
    assert steps == list(range(len(steps))) and len(steps) >= len(printed)

    # A kill can also fall inside a write.
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    with SummaryWriter(tmp_path, purge_step=10) as writer:
        writer.add_scalar("loss", -1, 10)
    assert curve(tmp_path, "loss") == [*((step, step) for step in range(10)), (10, -1)]
    shown = plugin_event_accumulator.EventAccumulator(str(tmp_path), {"tensors": 0}).Reload()
    assert [event.step for event in shown.Tensors("loss")] == list(range(11))


def test_a_full_disk_loses_only_its_event(tmp_path):
    writer = SummaryWriter(tmp_path)
    writer.add_scalar("a", 1, 1)
    (file,) = tmp_path.iterdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (file.stat().st_size + 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"SummaryWriter: .*tfevents.*too large"):
            writer.add_scalar("a", 2, 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    writer.add_scalar("a", 3, 3)
    assert curve(tmp_path, "a") == [(1, 1), (3, 3)]
