"""How Python's arguments reach convolutions, pooling, padding and resampling."""

import pytest

import retape as rt
import retape.nn.functional as F


def image():
    return rt.arange(12.0).view(1, 1, 3, 4)


def test_padding_is_sizes_or_a_name():
    weight = rt.ones(1, 1, 2, 3)
    assert F.conv2d(image(), weight, padding="same").shape == (1, 1, 3, 4)
    assert F.conv2d(image(), weight, padding="valid").shape == (1, 1, 2, 2)
    assert rt.conv2d(image(), weight, padding=(2, 0)).shape == (1, 1, 6, 2)
    with pytest.raises(ValueError, match='got "full"'):
        F.conv2d(image(), weight, padding="full")
    with pytest.raises(ValueError, match="stride: expected one size"):
        F.conv2d(image(), weight, stride=(1, 1, 1))


def test_max_pooling_returns_indices_when_asked():
    values, indices = F.max_pool2d(-image(), 2, return_indices=True)
    assert indices.tolist() == [[[[0, 2]]]]
    assert rt.equal(values, F.max_pool2d(-image(), 2))
    assert F.max_pool1d_with_indices(image()[0], 4)[1].tolist() == [[[3], [3], [3]]]


def test_none_keeps_a_size_in_adaptive_pooling():
    assert F.adaptive_avg_pool2d(image(), (None, 1)).flatten().tolist() == [1.5, 5.5, 9.5]


def test_interpolate_takes_one_factor_or_several():
    assert F.interpolate(image(), scale_factor=2).shape == (1, 1, 6, 8)
    assert F.interpolate(image(), scale_factor=[1, 0.5], mode="bilinear").shape == (1, 1, 3, 2)
    with pytest.raises(TypeError):
        F.interpolate(image(), scale_factor=[1, "2"])
    with pytest.raises(ValueError, match="quadratic"):
        F.interpolate(image(), 2, mode="quadratic")
    with pytest.raises(ValueError, match="antialias"):
        F.interpolate(image(), 2, antialias=True)


def test_adaptive_max_pooling_returns_indices_when_asked():
    values, indices = rt.nn.AdaptiveMaxPool2d((None, 2), return_indices=True)(image())
    assert indices.flatten().tolist() == values.flatten().tolist() == [1, 3, 5, 7, 9, 11]
    assert rt.adaptive_max_pool1d(image()[0], 1)[1].tolist() == [[[3], [3], [3]]]
    with pytest.raises(ValueError, match="adaptive_max_pool3d: expected one output size"):
        F.adaptive_max_pool3d(image(), (1, 1))


def test_grid_sample_takes_its_modes_by_name():
    grid = F.affine_grid(rt.tensor([[[1.0, 0, 9], [0, 1, 0]]]), image().shape, align_corners=True)
    result = F.grid_sample(image(), grid, "nearest", padding_mode="border", align_corners=True)
    assert result.tolist() == [[[[3] * 4, [7] * 4, [11] * 4]]]
    with pytest.raises(ValueError, match="grid_sample: padding_mode"):
        F.grid_sample(image(), grid, padding_mode="wrap")
