"""The composed activations, distances, bags and losses, and CTC by its definition."""

from itertools import groupby, product

from mpmath import mp

import retape
import retape.nn.functional as F

from . import INF, Case, Miss, signed
from .cases_activations import activation
from .cases_softmax import case, log_shares, rows, shares
from .formulas import decay
from .points import pairs


def celu(x, alpha):
    return x if x > 0 else alpha * (decay(x / alpha) - 1)


def integers(x, values):
    return retape.tensor(values, device=x.device)


def without_noise(x):
    """The same noise is drawn twice, and cancels."""

    def log_draw(logits):
        retape.manual_seed(0)
        return F.gumbel_softmax(logits, 2.0).log()

    return (log_draw(x) - log_draw(retape.zeros_like(x))).log_softmax(0)


def distance(a, b, eps=0):
    return mp.sqrt(sum((x - y + eps) ** 2 for x, y in zip(a, b, strict=True)))


def scaled(f, *points):
    """The points at three sizes."""

    def times(value, size):
        return [times(item, size) for item in value] if isinstance(value, list) else value * size

    return [tuple(times(list(points), size)) for size in (1.0, f.tiny, f.huge)]


def bags(mode):
    return lambda w: F.embedding_bag(integers(w, [2, 0, 1, 0]), w, integers(w, [0, 1]), mode=mode)


def tables(f):
    return [[[0.3], [-2.5], [1.0]], [[f.huge], [f.tiny], [-INF]]]


def cosine(a, b):
    return mp.fdot(a, b) / mp.sqrt(mp.fdot(a, a) * mp.fdot(b, b))


def ctc(log_probs):
    spelling = [
        path
        for path in product(range(2), repeat=len(log_probs))
        if [label for label, _ in groupby(path) if label] == [1]
    ]
    totals = [
        sum(row[label] for row, label in zip(log_probs, path, strict=True)) for path in spelling
    ]
    return log_shares(totals)[0] - totals[0]


CASES = [
    activation("celu", lambda x: celu(x, 0.5), alpha=0.5),
    activation("softshrink", lambda x: x - min(max(x, -0.5), 0.5)),
    activation("threshold", lambda x: x if x > 1 else 7, threshold=1, value=7),
    Case(
        "softsign",
        "softsign",
        F.softsign,
        lambda x: x / (1 + abs(x)),
        lambda f: signed(0.0, f.tiny, 0.3, 12.0, f.huge, INF),
        [Miss("as in PyTorch, an infinity gives NaN", lambda e: abs(e.point[0]) == INF)],
        terms=lambda e: (1 + abs(e.point[0])) ** -e.order,
    ),
    case("softmin", lambda x: F.softmin(-x, 0), shares, rows),
    case(
        "gumbel_softmax",
        without_noise,
        lambda x: log_shares([each / 2 for each in x]),
        lambda _: [[0.0, 0.3, -2.5]],
    ),
    Case(
        "bilinear",
        "bilinear",
        F.bilinear,
        lambda a, b, w: a[0] * mp.fdot(w[0][0], b),
        lambda f: [([size], [0.3, 2.5], [[[1.0, 2.0]]]) for size in (0.0, f.tiny, -2.5, f.huge)],
    ),
    Case(
        "pairwise_distance",
        "pairwise_distance",
        lambda a, b: F.pairwise_distance(a, b, eps=0),
        distance,
        lambda f: scaled(f, [1.0, 2.5], [-0.3, 0.0]),
    ),
    Case(
        "pdist",
        "pdist",
        F.pdist,
        lambda x: distance(*x),
        lambda f: scaled(f, [[1.0, 2.5], [-0.3, 0.0]]),
    ),
    Case(
        "embedding_bag",
        "embedding_bag",
        bags("mean"),
        lambda w: [w[2][0], (2 * w[0][0] + w[1][0]) / 3],
        tables,
    ),
    Case(
        "embedding_bag by max",
        "embedding_bag",
        bags("max"),
        lambda w: [w[2][0], max(w[0][0], w[1][0])],
        tables,
    ),
    Case(
        "gaussian_nll_loss",
        "gaussian_nll_loss",
        F.gaussian_nll_loss,
        lambda x, t, var: (mp.log(var) + (x - t) ** 2 / var) / 2,
        lambda f: [(0.3, -2.5, 1e-4), (f.tiny, 0.0, 2.5), (1.0, 1.0, 0.3), (f.huge, 0.0, f.huge)],
    ),
    Case(
        "poisson_nll_loss",
        "poisson_nll_loss",
        F.poisson_nll_loss,
        lambda x, t: decay(x) - t * x if x < 0 else mp.exp(x) - t * x,
        lambda f: pairs([-f.huge, -2.5, 0.0, 12.0], [0.0, 3.0]),
    ),
    Case(
        "poisson_nll_loss of a rate, in full",
        "poisson_nll_loss",
        lambda x, t: F.poisson_nll_loss(x, t, False, True, eps=0),
        lambda x, t: (
            x - t * mp.log(x) + (t * mp.log(t) - t + mp.log(2 * mp.pi * t) / 2 if t > 1 else 0)
        ),
        lambda _: pairs([1e-9, 0.3, 12.0], [0.5, 3.0]),
    ),
    Case(
        "cosine_embedding_loss",
        "cosine_embedding_loss",
        lambda a, b: F.cosine_embedding_loss(a, b, integers(a, -1), 0.25),
        lambda a, b: max(cosine(a, b) - 0.25, 0),
        lambda f: pairs([[1.0, 2.5], [-1.0, 0.3], [f.huge, f.huge]], [[2.0, 0.3]]),
    ),
    Case(
        "margin_ranking_loss",
        "margin_ranking_loss",
        lambda a, b: F.margin_ranking_loss(a, b, integers(a, -1), 0.25),
        lambda a, b: max(a - b + 0.25, 0),
        lambda f: pairs(signed(0.0, 2.5, f.huge, INF), [0.0, 1.0]),
    ),
    Case(
        "triplet_margin_loss",
        "triplet_margin_loss",
        lambda a, p, n: F.triplet_margin_loss(a, p, n, eps=0),
        lambda a, p, n: max(distance(a, p) - distance(a, n) + 1, 0),
        lambda f: scaled(f, [1.0, 2.5], [-0.3, 0.0], [2.0, 2.0]),
    ),
    Case(
        "ctc_loss",
        "ctc_loss",
        lambda x: F.ctc_loss(x, integers(x, [1]), [len(x)], [1]),
        ctc,
        lambda f: [
            [[0.3, -2.5], [-1.0, 0.0], [1.0, 0.3]],
            [[-2 * f.exp_limit, -3 * f.exp_limit], [-1.0, -f.exp_limit]],
            [[-1.0, -2.5], [-INF, -0.3]],
        ],
        terms=lambda _: 1,  # as for softmax, the shares of the paths are rounded at that size
    ),
]
