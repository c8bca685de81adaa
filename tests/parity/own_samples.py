"""Samples for the ops and options that op_db lacks, and for ties, which its sorting avoids."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from torch.testing import make_tensor

from .samples import Sample

DTYPE_NAMES = [
    *("float32", "float64", "int64", "float16", "bfloat16", "complex64", "complex128"),
    *("int32", "int16", "int8", "uint8", "bool"),
]
_SHAPES = [(), (0, 3), (37,), (3, 4, 5)]


def _make(shape: tuple[int, ...], dtype: torch.dtype, strided: bool = False) -> torch.Tensor:
    # Not negative, since a negative float has no defined value as an unsigned integer.
    tensor = make_tensor(shape, dtype=dtype, device="cpu", low=0, high=9, noncontiguous=strided)
    return tensor.requires_grad_(dtype.is_floating_point or dtype.is_complex)


def _dtypes() -> list[torch.dtype]:
    return [getattr(torch, name) for name in DTYPE_NAMES]


def _tolist(dtype: torch.dtype) -> Iterator[Sample]:
    for shape in _SHAPES:
        yield Sample(_make(shape, dtype))
        yield Sample(_make(shape, dtype, strided=True))


def _type(dtype: torch.dtype) -> Iterator[Sample]:
    for target in _dtypes():
        for sample in _tolist(dtype):
            yield Sample(sample.input, (target,))


def _type_as(dtype: torch.dtype) -> Iterator[Sample]:
    for target in _dtypes():
        yield Sample(_make((3, 4), dtype), (_make((), target).detach(),))


def _copy(dtype: torch.dtype) -> Iterator[Sample]:
    for source in _dtypes():
        for shape in [(), (4,), (3, 1), (3, 4), (5,)]:
            yield Sample(_make((3, 4), dtype, strided=True), (_make(shape, source),))


def _setitem(dtype: torch.dtype) -> Iterator[Sample]:
    everything, rows = slice(None), torch.tensor([2, 0])
    mask = make_tensor((3, 4), dtype=torch.bool, device="cpu")
    indices: list[Any] = [
        *(1, -1, (), ..., None, True, False, slice(1, None), slice(2, 2), [2, 0], rows, mask),
        *((everything, slice(None, None, 2)), (..., 0), (0, None, 1), (0, 1, -2)),
        *(
            (rows, everything, rows),
            (everything, rows, rows),
            (rows[:, None], rows),
            (1, ..., rows),
        ),
        *((mask, 1), (everything, mask[0]), (mask[:, 0], None, slice(1, 3))),
    ]
    for index in indices:
        shape = tuple(torch.empty(3, 4, 5)[index].shape)
        tensors = [_make(sizes, dtype) for sizes in ((), shape, shape[-1:], (1, *shape), (7,))]
        for value in (1, 2.5, *tensors):
            yield Sample(_make((3, 4, 5), dtype, strided=True), (index, value))
    for index in (3, (0, -5), (0, 0, 0, 0), torch.tensor([3]), mask.t(), torch.tensor([0.0])):
        yield Sample(_make((3, 4, 5), dtype), (index, 1))


def _rand(dtype: torch.dtype) -> Iterator[Sample]:
    for shape in [*_SHAPES, (-1,)]:
        yield Sample(shape, (), {"dtype": dtype})
    yield Sample(2, (3,), {"dtype": dtype})


def _randperm(dtype: torch.dtype) -> Iterator[Sample]:
    for count in (0, 1, 100, -1):
        yield Sample(count, (), {"dtype": dtype})


def _sort_ties(dtype: torch.dtype) -> Iterator[Sample]:
    tied = _make((3, 40), torch.int64).to(dtype).requires_grad_(dtype.is_floating_point)
    for dim, descending, stable in product((0, 1), (False, True), (False, True)):
        yield Sample(tied, (), {"dim": dim, "descending": descending, "stable": stable})


def _embedding_options(dtype: torch.dtype) -> Iterator[Sample]:
    if not dtype.is_floating_point:
        return
    indices = torch.tensor([[4, 1, 4], [0, 4, 2]])
    for options in ({"padding_idx": -1}, {"scale_grad_by_freq": True}, {"max_norm": 7.0}):
        yield Sample(_make((5, 3), dtype), (indices,), options)
    yield Sample(_make((5, 3), dtype), (indices.int(),), {"max_norm": 7.0, "norm_type": 1.0})


def _label_smoothing(dtype: torch.dtype) -> Iterator[Sample]:
    if not dtype.is_floating_point:
        return
    weights = (None, _make((5,), dtype).detach())
    targets = (torch.tensor([[4, 1], [-100, 0], [2, 2]]), _make((3, 5, 2), dtype).detach() / 9)
    for weight, target, reduction in product(weights, targets, ("none", "mean", "sum")):
        options = {"weight": weight, "reduction": reduction, "label_smoothing": 0.3}
        yield Sample(_make((3, 5, 2), dtype), (target,), options)


def _element_weights(dtype: torch.dtype) -> Iterator[Sample]:
    for reduction in ("none", "mean", "sum") if dtype.is_floating_point else ():
        options = {"weight": _make((3, 4), dtype).detach(), "reduction": reduction}
        yield Sample(_make((3, 4), dtype), (_make((3, 4), dtype),), options)


def _attention_options(dtype: torch.dtype) -> Iterator[Sample]:
    if not dtype.is_floating_point:
        return

    def make(*shape: int) -> torch.Tensor:
        return make_tensor(shape, dtype=dtype, device="cpu", low=-1, high=1, requires_grad=True)

    allowed = make_tensor((2, 1, 5, 7), dtype=torch.bool, device="cpu")
    allowed[0, 0, 1] = False
    for heads, options in [
        (4, {"attn_mask": allowed}),
        (4, {"attn_mask": make(2, 1, 1, 7)}),
        (4, {"dropout_p": 1.0}),
        (1, {"scale": -0.3}),
        (2, {"enable_gqa": True, "is_causal": True}),
        (3, {"enable_gqa": True}),
    ]:
        yield Sample(make(2, 4, 5, 3), (make(2, heads, 7, 3), make(2, heads, 7, 6)), options)


def _frequencies(dtype: torch.dtype) -> Iterator[Sample]:
    for n, d in product((1, 6, 7, -1), (1.0, 0.25)):
        yield Sample(n, (d,), {"dtype": dtype})


def _window(dtype: torch.dtype) -> Iterator[Sample]:
    for length, periodic in product((0, 1, 2, 9, 16, -1), (True, False)):
        yield Sample(length, (periodic,), {"dtype": dtype})


def _fold(dtype: torch.dtype) -> Iterator[Sample]:
    for batch, kernel, dilation, padding, stride in product(
        ((), (2,), (0,)), (2, (4, 1)), (1, (1, 2)), (0, (2, 1)), (1, (2, 3))
    ):
        window = kernel, dilation, padding, stride
        shape = torch.nn.functional.unfold(torch.empty(*batch, 3, 5, 6), *window).shape
        yield Sample(_make(tuple(shape), dtype), ((5, 6), *window))
    for shape in [(4,), (1, 5, 4), (1, 4, 3), (1, 0, 4)]:
        yield Sample(_make(shape, dtype), (3, 2))


def _affine_grid(dtype: torch.dtype) -> Iterator[Sample]:
    sizes = [(2, 3, 4, 5), (2, 1, 3, 4, 2), (2, 1, 0, 3), (3, 1, 2, 2), (2, 1, 4)]
    if dtype not in (torch.float16, torch.bfloat16):  # PyTorch fails there on a size of 1
        sizes.append((2, 1, 1, 3))
    for size, align_corners in product(sizes, (None, False, True)):
        for shape in [(2, 2, 3), (2, 3, 4)]:
            yield Sample(_make(shape, dtype), (size,), {"align_corners": align_corners})


def _antialias(dtype: torch.dtype) -> Iterator[Sample]:
    if dtype not in (torch.float32, torch.float64, torch.uint8):
        return
    targets: list[dict[str, Any]]
    targets = [{"size": (4, 9)}, {"size": (1, 30)}, {"size": (17, 2)}, {"scale_factor": 0.37}]
    for mode, target, align_corners in product(
        ("bilinear", "bicubic", "lanczos"), targets, (False, True)
    ):
        image = make_tensor((2, 3, 17, 23), dtype=dtype, device="cpu", low=0, high=256)
        options = {**target, "mode": mode, "align_corners": align_corners, "antialias": True}
        yield Sample(
            (image / 256).requires_grad_() if dtype.is_floating_point else image, (), options
        )


def _fill_diagonal(dtype: torch.dtype) -> Iterator[Sample]:
    shapes = [(3, 3), (2, 5), (7, 3), (8, 3), (4, 3), (3, 3, 3), (0, 2), (3,), (2, 2, 3)]
    for shape, wrap in product(shapes, (False, True)):
        yield Sample(_make(shape, dtype), (1,), {"wrap": wrap})


def _gumbel_softmax(dtype: torch.dtype) -> Iterator[Sample]:
    for shape, hard in product(_SHAPES[1:], (False, True)) if dtype.is_floating_point else ():
        yield Sample(_make(shape, dtype), (0.5, hard))
        yield Sample(_make(shape, dtype, strided=True), (), {"hard": hard, "dim": -1})


def _poisson(dtype: torch.dtype) -> Iterator[Sample]:
    yield from _tolist(dtype)
    if dtype.is_floating_point:
        yield Sample(torch.tensor([1, -1], dtype=dtype))


def _random(dtype: torch.dtype) -> Iterator[Sample]:
    for shape, bounds in product(_SHAPES, [(), (2,), (0, 2), (1, None), (2, 2)]):
        yield Sample(_make(shape, dtype, strided=True), bounds)


OWN_SAMPLES: dict[str, Callable[[torch.dtype], Iterator[Sample]]] = {
    "detach": _tolist,
    "fft.fftfreq": _frequencies,
    "fft.rfftfreq": _frequencies,
    "hann_window": _window,
    "hamming_window": _window,
    "nn.functional.fold": _fold,
    "nn.functional.affine_grid": _affine_grid,
    "nn.functional.interpolate": _antialias,
    "fill_diagonal_": _fill_diagonal,
    "nn.functional.gumbel_softmax": _gumbel_softmax,
    "poisson": _poisson,
    "random_": _random,
    "tolist": _tolist,
    "type": _type,
    "type_as": _type_as,
    "copy_": _copy,
    "__setitem__": _setitem,
    "rand": _rand,
    "randperm": _randperm,
    "sort": _sort_ties,
    "argsort": _sort_ties,
    "nn.functional.embedding": _embedding_options,
    "nn.functional.scaled_dot_product_attention": _attention_options,
    "nn.functional.cross_entropy": _label_smoothing,
    "nn.functional.mse_loss": _element_weights,
    "nn.functional.l1_loss": _element_weights,
    "nn.functional.huber_loss": _element_weights,
}
