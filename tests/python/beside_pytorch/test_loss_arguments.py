"""size_average and reduce, and the softmaxes without a dim."""

import inspect
from itertools import product

import pytest
import torch

import retape as rt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = [[0.2, 0.7], [0.9, 0.4], [0.5, 0.1]]
LOSSES = {
    ("cross_entropy", "CrossEntropyLoss"): [ROWS, [1, 0, 1]],
    ("nll_loss", "NLLLoss"): [ROWS, [1, 0, 1]],
    ("mse_loss", "MSELoss"): [ROWS, ROWS[::-1]],
    ("l1_loss", "L1Loss"): [ROWS, ROWS[::-1]],
    ("smooth_l1_loss", "SmoothL1Loss"): [ROWS, ROWS[::-1]],
    ("binary_cross_entropy", "BCELoss"): [ROWS, ROWS[::-1]],
    ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss"): [ROWS, ROWS[::-1]],
    ("kl_div", "KLDivLoss"): [ROWS, ROWS[::-1]],
    ("poisson_nll_loss", "PoissonNLLLoss"): [ROWS, ROWS[::-1]],
    ("cosine_embedding_loss", "CosineEmbeddingLoss"): [ROWS, ROWS[::-1], [1, -1, 1]],
    ("margin_ranking_loss", "MarginRankingLoss"): [ROWS, ROWS[::-1], ROWS],
    ("triplet_margin_loss", "TripletMarginLoss"): [ROWS, ROWS[::-1], ROWS[1:] + ROWS[:1]],
}


def in_order(function, chosen):
    """All of PyTorch's arguments that have defaults, for passing by position."""
    parameters = inspect.signature(function).parameters.values()
    return [chosen.get(p.name, p.default) for p in parameters if p.default is not p.empty]


def assert_close(ours, theirs):
    torch.testing.assert_close(torch.from_dlpack(ours), theirs)


@pytest.mark.parametrize(("function", "layer"), LOSSES)
def test_the_older_arguments_have_pytorchs_places_and_meaning(function, layer):
    def results(lib, chosen):
        operands = [lib.tensor(values) for values in LOSSES[function, layer]]
        call, make = getattr(lib.nn.functional, function), getattr(lib.nn, layer)
        return [
            call(*operands, **chosen),
            call(*operands, *in_order(getattr(torch.nn.functional, function), chosen)),
            make(*in_order(getattr(torch.nn, layer), chosen))(*operands),
        ]

    for values in product([None, True, False], [None, True, False], ["mean", "none"]):
        chosen = dict(zip(["size_average", "reduce", "reduction"], values, strict=True))
        for ours, theirs in zip(results(rt, chosen), results(torch, chosen), strict=True):
            assert_close(ours, theirs)


def test_a_reduction_in_the_place_of_size_average_is_refused():
    x = rt.ones(2)
    with pytest.raises(TypeError, match="size_average"):
        rt.nn.MSELoss("sum")
    with pytest.raises(TypeError, match="size_average"):
        rt.nn.functional.mse_loss(x, x, "sum")


def test_kl_div_divides_an_older_sum_by_the_batch_size():
    def loss(lib, **older):
        x = lib.tensor(ROWS)
        return lib.nn.functional.kl_div(x, x, reduction="batchmean", **older)

    assert_close(loss(rt, size_average=False), loss(torch, size_average=False))
    with pytest.raises(ValueError, match="batchmean divides a sum"):
        loss(rt, reduce=False)


@pytest.mark.parametrize(
    ("function", "layer"),
    [("softmax", "Softmax"), ("log_softmax", "LogSoftmax"), ("softmin", "Softmin")],
)
def test_only_one_or_two_dims_may_go_without_a_dim(function, layer):
    for call in getattr(rt.nn.functional, function), getattr(rt.nn, layer)():
        for values in ROWS, ROWS[0]:
            assert_close(call(rt.tensor(values)), getattr(torch.nn, layer)()(torch.tensor(values)))
        for shape in (), (2, 2, 2), (2, 2, 2, 2):
            with pytest.raises(rt.errors.ShapeError, match=f"{function}: give a dim"):
                call(rt.ones(shape))
