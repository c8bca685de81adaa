"""Softmax and what is built on it, with masked, huge and far-apart scores."""

from mpmath import mp

import retape
import retape.nn.functional as F

from . import INF, Case, Miss

# mpmath takes too long over the exponential of a huge number, and nothing below this shows.
NEGLIGIBLE = -5000


def decayed(x):
    return mp.exp(x) if x > NEGLIGIBLE else 0


def log_shares(row):
    top = max(row)
    log_total = mp.log(sum(decayed(x - top) for x in row))
    return [x - top - log_total for x in row]


def shares(row):
    return [decayed(x) for x in log_shares(row)]


def logsumexp(row):
    return row[0] - log_shares(row)[0]


def weighted_loss(row, weights):
    return -mp.fdot(weights, log_shares(row))


def rows(f):
    finite = [[0.0, 0.3, -2.5], [f.exp_limit, 0.0, -f.exp_limit], [f.tiny, -0.0, 3 * f.subnormal]]
    return [*finite, [f.huge] * 3, [-f.max, 1.0, -f.max], [-f.max] * 3, [0.3, -INF, 1.0]]


def index(x, *numbers):
    return retape.tensor(numbers, device=x.device)


def case(name, function, formula, points, ops=None, **more):
    # A share near 1 is rounded at that size, and with it whatever is subtracted from it.
    return Case(
        name, ops or name, function, formula, points, input_ulps=0, terms=lambda _: 1, **more
    )


def across_columns(function):
    """With many columns, the softmax is composed of other ops."""
    return lambda x: function(x[:, None].expand(3, 16), 0)[:, 0]


def class_loss(loss, target, weight, **options):
    def function(x):
        weights = x.new_tensor(weight)
        return loss(x[None], index(x, target), weights, reduction="sum", **options)

    return function


def beside_idle_rows(x):
    """The second row is ignored, and the third has a class without weight."""
    scores = x + x.new_tensor([[0, 0], [-INF, -INF], [-INF, -INF]])
    return F.cross_entropy(scores, index(x, 0, -100, 1), x.new_tensor([2, 0]))


def beside_unreachable_row(x):
    return (x + x.new_tensor([[0, 0], [-INF, -INF]])).logsumexp(1).logsumexp(0)


def padded_soft_targets(x):
    scores = x + x.new_tensor([[0, 0, -INF], [-INF] * 3])
    return F.cross_entropy(scores, x.new_tensor([[0.25, 0.75, 0], [0] * 3]), reduction="none")


def attention(mask):
    def function(q, k, v):
        bias = q.new_tensor(mask)
        return F.scaled_dot_product_attention(q[:, None], k[:, None], v[:, None], attn_mask=bias)

    def attend(query, k, v, biases):
        seen = [j for j, bias in enumerate(biases) if bias > -INF]
        weights = shares([query * k[j] + biases[j] for j in seen]) if seen else []
        return mp.fdot(weights, [v[j] for j in seen])

    return function, lambda q, k, v: [attend(x, k, v, row) for x, row in zip(q, mask, strict=True)]


def heads(_):
    return [([0.5, -1.0], [1.0, 0.0], [2.0, -1.0]), ([0.0, 0.0], [0.0, 0.0], [1.0, 0.0])]


PLUS_INFINITY = Miss(
    "a score of plus infinity makes its row NaN, as in PyTorch", lambda e: INF in e.point[0]
)


def with_plus_infinity(f):
    return [*rows(f), [INF, 0.0, 1.0]]


CASES = [
    case("softmax", lambda x: x.softmax(0), shares, with_plus_infinity, misses=[PLUS_INFINITY]),
    case(
        "log_softmax",
        lambda x: x.log_softmax(0),
        log_shares,
        with_plus_infinity,
        misses=[PLUS_INFINITY],
    ),
    case("softmax by columns", across_columns(retape.softmax), shares, rows, "softmax"),
    case(
        "log_softmax by columns",
        across_columns(retape.log_softmax),
        log_shares,
        rows,
        "log_softmax",
    ),
    case("logsumexp", lambda x: x.logsumexp(0), logsumexp, with_plus_infinity),
    case(
        "logsumexp beside an unreachable row",
        beside_unreachable_row,
        logsumexp,
        lambda f: [[1.0, 0.3], [-f.huge, -f.huge]],
        "logsumexp",
    ),
    case(
        "cross_entropy",
        class_loss(F.cross_entropy, 2, [1, 1, 0.5]),
        lambda x: weighted_loss(x, [0, 0, 0.5]),
        with_plus_infinity,
        misses=[PLUS_INFINITY],
    ),
    case(
        "cross_entropy smoothed, with a target of no weight",
        class_loss(F.cross_entropy, 1, [1, 0, 2], label_smoothing=0.75),
        lambda x: weighted_loss(x, [0.25, 0, 0.5]),
        rows,
        "cross_entropy",
    ),
    case(
        "cross_entropy beside idle rows",
        beside_idle_rows,
        lambda x: weighted_loss(x, [1, 0]),
        lambda _: [[1.0, 0.3]],
        "cross_entropy",
    ),
    case(
        "cross_entropy with soft targets",
        F.cross_entropy,
        weighted_loss,
        lambda f: [
            ([0.0, 0.3], [0.0, 1.0]),
            ([f.huge, f.huge], [0.25, 0.75]),
            ([1.0, 0.0], [0.0, 0.0]),
        ],
        "cross_entropy",
    ),
    case(
        "cross_entropy with masked soft targets",
        padded_soft_targets,
        lambda x: [weighted_loss(x[:2], [0.25, 0.75]), 0],
        lambda f: [[1.0, 0.3, 0.0], [-f.max, 0.0, 0.0]],
        "cross_entropy",
    ),
    case("nll_loss", class_loss(F.nll_loss, 1, [0, 0.5, 0]), lambda x: -x[1] / 2, rows),
    case(
        "nll_loss without weight",
        class_loss(F.nll_loss, 1, [1, 0, 1]),
        lambda _: 0,
        rows,
        "nll_loss",
    ),
    case(
        "attention with a padded row",
        *attention([[0, 0.5], [-INF, -INF]]),
        heads,
        "scaled_dot_product_attention",
    ),
    case(
        "attention with masked and huge scores",
        *attention([[0, -INF], [0, 0]]),
        lambda f: [([1.0, 1e4], [1.0, -1.0], [2.0, -1.0]), ([f.tiny, 0.0], [1.0, 2.0], [2.0, 0.0])],
        "scaled_dot_product_attention",
    ),
]
