"""Values and gradients of the distributions agree with PyTorch's in float64.

With `-s`, the largest differences are printed at the end.
"""

import collections
import math

import pytest
import torch

import retape as rt

TOLERANCE = 1e-10
worst = collections.defaultdict(float)


@pytest.fixture(scope="module", autouse=True)
def print_worst():
    yield
    print("".join(f"\n{name}: {difference:.1e}" for name, difference in sorted(worst.items())))


def make_inputs():
    torch.manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, dtype=torch.float64)

    def given(values):
        return torch.tensor(values, dtype=torch.float64)

    def definite(*batch):
        root = normal(*batch, 4, 4)
        return root @ root.mT + torch.eye(4)

    return {
        "vector": normal(4),
        "rows": normal(3, 4),
        "others": 3 * normal(3, 4),
        "deep": normal(2, 1, 4),
        "positive": normal(3, 4).exp(),
        "unit": normal(3, 4).sigmoid(),
        "matrix": definite(),
        "matrices": definite(3),
        "deep_matrices": definite(2, 1),
        "factors": torch.linalg.cholesky(definite(3)),
        "ends": given([0, 1, 1e-20, 0.5]),
        "other_ends": given([0, 0, 1, 1]),
        "sparse": given([[0, 2, 0, 1], [0, 0, 1, 0], [1, 1, 1, 1]]),
        "extreme": given([-800, -20.5, 25, 800]),
        "masked": given([[0.5, -math.inf, 2, 0], [-math.inf, -math.inf, 1, -math.inf]]),
        "infinite": given([-math.inf, math.inf, 0.5, -1]),
    }


INPUTS = make_inputs()

FAMILIES = {
    "Normal": ["Normal(rows, positive)", "Normal(deep, 0.3)", "Normal(-2, vector.exp())"],
    "Uniform": ["Uniform(rows, rows + positive)", "Uniform(-20, 9 + deep)"],
    "Bernoulli": [
        "Bernoulli(unit)",
        "Bernoulli(logits=others)",
        "Bernoulli(ends.expand(3, 4))",
        "Bernoulli(other_ends.expand(3, 4))",
        "Bernoulli(logits=extreme.expand(3, 4))",
    ],
    "Categorical": [
        "Categorical(positive)",
        "Categorical(logits=others)",
        "Categorical(logits=deep)",
        "Categorical(vector.exp())",
        "Categorical(sparse)",
        "Categorical(logits=extreme)",
    ],
    "MultivariateNormal": [
        "MultivariateNormal(vector, matrix)",
        "MultivariateNormal(rows, deep_matrices)",
        "MultivariateNormal(deep, precision_matrix=matrices)",
        "MultivariateNormal(others, precision_matrix=matrix)",
        "MultivariateNormal(vector, scale_tril=factors)",
        "MultivariateNormal(vector, matrix).expand((2, 3))",
    ],
}
EVERY = [d for family in FAMILIES.values() for d in family]
PAIRS = [(p, q) for family in FAMILIES.values() for p in family for q in family]
PAIRS += [(p, q) for p in FAMILIES["Uniform"] for q in FAMILIES["Normal"]]
PAIRS += [("Normal(rows, positive)", "Uniform(rows, 9)")]


def kl_by_logits(p, q):
    def terms(weight, log_ratio):
        return weight * log_ratio.masked_fill(weight == 0, 0)

    if isinstance(p, torch.distributions.Categorical):
        return terms(p.probs, p.logits - q.logits).sum(-1)
    softplus = torch.nn.functional.softplus
    ones = terms(p.probs, softplus(-q.logits) - softplus(-p.logits))
    return ones + terms(1 - p.probs, softplus(q.logits) - softplus(p.logits))


def evaluate(library, expression, **constants):
    """The result, and the gradient of a weighted sum of it by each input that it depends on."""
    leaves = {name: library.from_dlpack(x.clone()).requires_grad_() for name, x in INPUTS.items()}
    constants = {name: library.from_dlpack(x.contiguous()) for name, x in constants.items()}
    result = eval(
        expression,
        {**vars(library.distributions), "kl_by_logits": kl_by_logits, **leaves, **constants},
    )
    found = {"value": result.detach()}
    if result.requires_grad:
        weights = library.linspace(0.1, 1, result.numel(), dtype=result.dtype)
        result.backward(weights.view(result.shape))
        found |= {name: x.grad for name, x in leaves.items() if x.grad is not None}
    return {name: torch.from_dlpack(x.contiguous()) for name, x in found.items()}


def assert_agree(label, ours, theirs):
    for name in ours.keys() | theirs.keys():
        # A gradient that one side does not compute is zero.
        a, b = (side.get(name, torch.zeros_like((ours | theirs)[name])) for side in (ours, theirs))
        torch.testing.assert_close(a, b, rtol=0, atol=TOLERANCE, equal_nan=name == "value")
        key = label if name == "value" else f"{label}, gradient"
        worst[key] = max(worst[key], (a - b).nan_to_num(0).abs().max().item())


def check(label, expression, **constants):
    assert_agree(label, *(evaluate(library, expression, **constants) for library in (rt, torch)))


def in_both(expression):
    for library in rt, torch:
        inputs = {name: library.from_dlpack(x) for name, x in INPUTS.items()}
        yield eval(expression, {**vars(library.distributions), **inputs})


def outcomes(expression):
    _, theirs = in_both(expression)
    torch.manual_seed(0)
    return theirs.enumerate_support() if theirs.has_enumerate_support else theirs.sample((5, 2))


@pytest.mark.parametrize("d", [*EVERY, "Categorical(logits=masked)"])
def test_log_prob_and_entropy(d):
    check("log_prob", f"{d}.log_prob(x)", x=outcomes(d))
    check("entropy", f"{d}.entropy()")


@pytest.mark.parametrize("d", FAMILIES["Normal"] + FAMILIES["MultivariateNormal"])
def test_log_prob_by_its_value(d):
    check("log_prob", f"{d}.log_prob(others)")


@pytest.mark.parametrize(("p", "q"), PAIRS)
def test_kl_divergence(p, q):
    ours = f"kl_divergence({p}, {q})"
    # There the probabilities of q round to 0, and PyTorch's own divergence is infinite.
    theirs = f"kl_by_logits({p}, {q})" if "extreme" in q else ours
    assert_agree("kl_divergence", evaluate(rt, ours), evaluate(torch, theirs))


@pytest.mark.parametrize("d", FAMILIES["Normal"] + FAMILIES["Uniform"])
def test_cdf_and_icdf(d):
    check("cdf", f"{d}.cdf(x)", x=outcomes(d))
    check("icdf", f"{d}.icdf(unit)")


@pytest.mark.parametrize("d", EVERY)
def test_attributes(d):
    ours, theirs = in_both(d)
    for name in "batch_shape event_shape param_shape has_rsample has_enumerate_support".split():
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert repr(ours).replace("retape", "torch") == repr(theirs) or "expand((" in d
    x, y = torch.from_dlpack(ours.sample((2, 5))), theirs.sample((2, 5))
    assert (x.shape, x.dtype) == (y.shape, y.dtype)

    parameters = "loc scale low high probs logits covariance_matrix precision_matrix scale_tril"
    # PyTorch's precision_matrix has a gradient by the part of scale_tril that it does not read.
    d = d.replace("factors", "factors.tril()")
    for name in ["mean", "variance", *parameters.split()]:
        if hasattr(theirs, name):
            check("attributes", f"{d}.{name}")
    # That of a certain Bernoulli has no derivative.
    check("attributes", f"{d}.stddev.detach()" if "Bernoulli" in d else f"{d}.stddev")
    check("attributes", f"{d}.mode.detach()")
    if theirs.has_enumerate_support:
        check("attributes", f"{d}.enumerate_support(expand=False)")


@pytest.mark.parametrize(
    ("p", "q"), [("masked", "vector"), ("vector", "masked"), ("masked", "masked / 2")]
)
def test_kl_divergence_with_logits_of_minus_infinity(p, q):
    """PyTorch's gradient is NaN there. Ours is its limit, which PyTorch has at very low logits."""
    expression = f"kl_divergence(Categorical(logits={p}), Categorical(logits={q}))"
    limit = evaluate(torch, expression.replace("masked", "masked.clamp(-9e3)"))
    limit["value"] = evaluate(torch, expression)["value"]
    assert_agree("kl_divergence", evaluate(rt, expression), limit)


@pytest.mark.parametrize(
    "expression",
    [
        "{}.entropy()",
        "{}.log_prob(x)",
        "kl_divergence({}, Bernoulli(logits=vector))",
        "kl_divergence(Bernoulli(logits=vector), {})",
    ],
)
def test_bernoulli_with_infinite_logits_is_pytorchs_limit(expression):
    x = torch.tensor([0, 1, 1, 0], dtype=torch.float64)
    ours = evaluate(rt, expression.format("Bernoulli(logits=infinite)"), x=x)
    limit = evaluate(torch, expression.format("Bernoulli(logits=infinite.clamp(-9e3, 9e3))"), x=x)
    assert_agree("infinite logits", ours, limit)


def test_public_names_are_pytorchs():
    def extra(ours, theirs):
        return {name for name in dir(ours) if name[0] != "_" and not hasattr(theirs, name)}

    assert extra(rt.distributions, torch.distributions) == set()
    for family in FAMILIES.values():
        assert extra(*in_both(family[0])) == set()
