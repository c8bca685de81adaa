"""PNG and JPEG files, a dataset of them, and transforms of (..., channels, height, width)."""

import os
from collections.abc import Callable, Sequence
from typing import IO, Any

from retape import _types
from retape._C import Tensor, _vision, stack
from retape.utils.data.dataset import Dataset

__all__ = [
    "ImageFolder",
    "load_image",
    "make_grid",
    "normalize",
    "random_crop",
    "random_horizontal_flip",
    "random_vertical_flip",
    "resize_and_crop",
    "save_image",
]

_Path = str | os.PathLike[str]

random_crop = _vision.random_crop
random_horizontal_flip = _vision.random_horizontal_flip
random_vertical_flip = _vision.random_vertical_flip
resize_and_crop = _vision.resize_and_crop


def load_image(
    f: _Path | IO[bytes],
    mode: str = "unchanged",
    apply_exif_orientation: bool = True,
    *,
    dtype: _types.dtype = _types.uint8,
    max_pixels: int | None = None,
) -> Tensor:
    """A PNG or JPEG as (channels, height, width). A floating dtype gives values from 0 to 1.

    The mode is "unchanged", "gray", "gray_alpha", "rgb" or "rgb_alpha", in any case.
    """
    source = (f.read(), False) if hasattr(f, "read") else (os.fsencode(f), True)
    return _vision.load_image(*source, mode.lower(), dtype, apply_exif_orientation, max_pixels)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: _Path | IO[bytes],
    format: str | None = None,
    *,
    quality: int | None = None,
    **kwargs: Any,
) -> None:
    """Writes uint8, or values from 0 to 1. A batch goes through make_grid, as other keywords do.

    The format is "png" or "jpeg". Without one a path's ending decides, and a stream gets a PNG.
    """
    image = tensor if isinstance(tensor, Tensor) and not kwargs else make_grid(tensor, **kwargs)
    format = format and format.lower()
    if hasattr(fp, "write"):
        fp.write(_vision.save_image(image, None, format, quality))
    else:
        _vision.save_image(image, os.fsencode(fp), format, quality)


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Lays a batch or a list of images side by side, `nrow` in a row."""
    images = tensor if isinstance(tensor, Tensor) else stack(tensor)
    low, high = (None, None) if value_range is None else value_range
    return _vision.make_grid(images, nrow, padding, normalize, low, high, scale_each, pad_value)


def normalize(
    tensor: Tensor, mean: float | Sequence[float] | Tensor, std: float | Sequence[float] | Tensor
) -> Tensor:
    """`(tensor - mean) / std`, with one number for each channel or one for all."""
    return _vision.normalize(tensor, _listed(mean), _listed(std))


def _listed(numbers: Any) -> Any:
    numbers = numbers.tolist() if hasattr(numbers, "tolist") else numbers
    return numbers if isinstance(numbers, Sequence) else [numbers]


class ImageFolder(Dataset[tuple[Any, Any]]):
    """The PNG and JPEG files under a folder that has one subfolder for each class.

    A sample is a tensor from load_image and the number of its class. With a `size`, each image
    goes through resize_and_crop before the transform.
    """

    def __init__(
        self,
        root: _Path,
        transform: Callable[[Tensor], Any] | None = None,
        target_transform: Callable[[int], Any] | None = None,
        *,
        allow_empty: bool = False,
        size: int | Sequence[int] | None = None,
        mode: str = "rgb",
        dtype: _types.dtype = _types.uint8,
        max_pixels: int | None = None,
    ) -> None:
        self.root = os.path.expanduser(root)
        self.transform, self.target_transform = transform, target_transform
        self.size, self.mode, self.dtype, self.max_pixels = size, mode, dtype, max_pixels
        classes, paths, targets, skipped = _vision.list_folder(os.fsencode(self.root), allow_empty)
        self.classes = [os.fsdecode(name) for name in classes]
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self.targets: list[int] = list(targets)
        self.samples = self.imgs = list(zip(map(os.fsdecode, paths), self.targets, strict=True))
        self.skipped = [os.fsdecode(path) for path in skipped]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        image = load_image(path, self.mode, dtype=self.dtype, max_pixels=self.max_pixels)
        if self.size is not None:
            image = resize_and_crop(image, self.size)
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )
