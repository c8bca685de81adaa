"""Grids, folders of images and their transforms."""

import os
import pickle

import numpy as np
import pytest
from PIL import Image

import retape as rt
from retape import vision


@pytest.mark.parametrize(("count", "nrow", "padding"), [(5, 2, 1), (4, 8, 2), (6, 3, 0)])
def test_a_grid_has_each_image_in_its_cell(count, nrow, padding):
    images = rt.rand(count, 1, 3, 4, requires_grad=True)
    columns = min(count, nrow)
    down, across = 3 + padding, 4 + padding
    expected = rt.full((3, -(-count // columns) * down + padding, columns * across + padding), 7.0)
    for i, image in enumerate(images.detach()):
        top, left = i // columns * down + padding, i % columns * across + padding
        expected[:, top : top + 3, left : left + 4] = image
    grid = vision.make_grid(images, nrow, padding, pad_value=7)
    assert rt.equal(grid, expected) and not grid.requires_grad


def test_a_grid_is_normalized():
    def row(**options):
        images = rt.tensor([[0.0, 2], [4, 8]]).view(2, 1, 1, 2)
        return vision.make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist()

    assert row() == [0, 0.25, 0.5, 1]
    assert row(scale_each=True) == [0, 1, 0, 1]
    assert row(value_range=(1, 5)) == [0, 0.25, 0.75, 1]
    assert rt.equal(vision.make_grid(rt.ones(2, 5), normalize=True), rt.zeros(3, 2, 5))


@pytest.fixture
def root(tmp_path):
    names = ["b/2.PNG", "b/10.jpg", "b/a/deep.JPeG", "a/café.png", os.fsdecode(b"a/\xff.png")]
    hidden = [".git/x.png", "a/._x.png", "a/.thumbs/x.png", "__MACOSX/a/x.png"]
    for i, name in enumerate([*names, *hidden, "top.png", "b/other.bmp"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new(["L", "RGB", "CMYK", "RGBA", "P"][i % 5 if i < 5 else 0], (8 + i, 6)).save(
            tmp_path / name
        )
    (tmp_path / "b/a/circle").symlink_to(tmp_path / "b")
    (tmp_path / "b/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "a/pipe.png")
    return tmp_path


def test_a_folder_lists_only_its_images(root):
    folder = vision.ImageFolder(root)
    assert (folder.classes, folder.class_to_idx) == (["a", "b"], {"a": 0, "b": 1})
    names = [os.path.basename(path) for path, _ in folder.samples]
    assert names == ["café.png", os.fsdecode(b"\xff.png"), "10.jpg", "2.PNG", "deep.JPeG"]
    assert folder.targets == [label for _, label in folder] == [0, 0, 1, 1, 1]
    assert [os.path.basename(path) for path in folder.skipped] == [
        "pipe.png",
        "other.bmp",
        "top.png",
    ]
    assert [tuple(image.shape) for image, _ in folder] == [(3, 6, w) for w in (11, 12, 9, 8, 10)]


def test_a_loader_batches_a_folder(root):
    folder = vision.ImageFolder(root, rt.neg, float, size=(4, 5), mode="gray", dtype=rt.float32)
    ((images, labels),) = rt.utils.data.DataLoader(folder, batch_size=5, num_workers=1)
    assert images.shape == (5, 1, 4, 5) and labels.tolist() == [0, 0, 1, 1, 1]
    assert images[4].min().item() == pytest.approx(-1)  # no ink is white
    assert len(pickle.loads(pickle.dumps(vision.ImageFolder(root)))) == 5


def test_what_is_wrong_with_a_folder_is_named(root):
    (root / "a/gone.png").symlink_to("nowhere")
    with pytest.raises(OSError, match=r"a/gone\.png: No such file"):
        vision.ImageFolder(root)[1]
    (root / "c").mkdir()
    with pytest.raises(OSError, match="/c: this class has no"):
        vision.ImageFolder(root)
    assert vision.ImageFolder(root, allow_empty=True).classes == ["a", "b", "c"]
    with pytest.raises(OSError, match="absent: No such file"):
        vision.ImageFolder(root / "absent")


def test_resizing_is_like_pillows():
    pixels = np.random.default_rng(0).integers(0, 256, (12, 20), dtype=np.uint8)
    middle = Image.fromarray(pixels[:, 4:16])
    for side in 4, 5, 30:
        ours = vision.resize_and_crop(rt.tensor(pixels)[None], side)
        theirs = np.asarray(middle.resize((side, side), Image.Resampling.BILINEAR))
        assert np.abs(ours[0].numpy().astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize(
    ("padding", "margins"),
    [(None, (0, 0)), (1, (1, 1)), ((2, 1), [(1, 1), (2, 2)]), ((0, 1, 2, 3), [(1, 3), (0, 2)])],
)
def test_crops_are_all_the_windows_of_the_padded_image(mode, padding, margins):
    image = rt.arange(1, 21, dtype=rt.uint8).view(4, 5)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image.numpy(), margins, mode), (3, 4))
    crops = vision.random_crop(image.expand(20, 30, 2, 4, 5), (3, 4), padding, padding_mode=mode)
    assert crops.shape == (20, 30, 2, 3, 4) and rt.equal(crops[:, :, 0], crops[:, :, 1])
    assert {c.tobytes() for c in crops.numpy().reshape(-1, 12)} == {
        window.tobytes() for window in windows.reshape(-1, 12)
    }


def augmented(images, generator=None):
    crops = vision.random_crop(images, 4, 1, fill=3, generator=generator)
    flipped = vision.random_horizontal_flip(crops, generator=generator)
    return vision.normalize(vision.random_vertical_flip(flipped, generator=generator), [1, 2], 4)


def test_a_generator_decides_the_transforms():
    images = rt.rand(3, 2, 4, 4, dtype=rt.float64, requires_grad=True)
    assert rt.autograd.gradcheck(lambda x: augmented(x, rt.Generator().manual_seed(1)), images)


def test_the_transforms_are_compiled_and_mapped():
    images, compiled = rt.rand(8, 2, 4, 4), rt.compile(augmented, fullgraph=True)
    for seed in range(5):
        rt.manual_seed(seed)
        expected = augmented(images)
        rt.manual_seed(seed)
        rt.testing.assert_close(compiled(images), expected)
    assert compiled.report().replayed_calls > 0
    mapped = rt.func.vmap(augmented, randomness="different")(images[:1].expand(8, 2, 4, 4))
    assert len({tuple(image.flatten().tolist()) for image in mapped}) > 1


def test_normalize_takes_numbers_in_any_form():
    images = rt.rand(2, 3, 4, 4)
    mean = rt.tensor([0.1, 0.2, 0.3])
    expected = (images - mean.view(3, 1, 1)) / 0.5
    for given in mean, mean.numpy(), tuple(mean.tolist()):
        rt.testing.assert_close(vision.normalize(images, given, 0.5), expected)
