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


class Digamma(torch.autograd.Function):
    """PyTorch's own slope of digamma has only nine digits, while its zeta has all."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.special.digamma(x)

    @staticmethod
    def backward(ctx, grad):
        return grad * torch.special.zeta(2, *ctx.saved_tensors)


@pytest.fixture(autouse=True)
def exact_digamma(monkeypatch):
    monkeypatch.setattr(torch, "digamma", Digamma.apply)
    monkeypatch.setattr(torch.Tensor, "digamma", lambda x: Digamma.apply(x))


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
FAMILIES |= {
    "Beta": ["Beta(positive, vector.exp())", "Beta(0.5, unit)"],
    "Dirichlet": ["Dirichlet(positive)", "Dirichlet(deep.exp() + 1).expand((2, 3))"],
    "Exponential": ["Exponential(positive)", "Exponential(deep.exp())"],
    "Gamma": ["Gamma(positive, vector.exp())", "Gamma(2.5, deep.exp())"],
    "Independent": ["Independent(Normal(rows, unit), 1)", "Independent(Normal(deep, 2), 1)"],
    "Laplace": ["Laplace(rows, positive)", "Laplace(deep, 0.3)"],
    "LogNormal": ["LogNormal(rows, unit)", "LogNormal(deep, 0.3).expand((2, 3, 4))"],
    "OneHotCategorical": ["OneHotCategorical(positive)", "OneHotCategorical(logits=deep)"],
    "Poisson": ["Poisson(positive)", "Poisson(50 * deep.exp())"],
}
WITHOUT_KL = [
    "StudentT(positive, vector, unit)",
    "StudentT(7.0, scale=deep.exp())",
    "Independent(Bernoulli(unit), 2)",
    "Independent(Dirichlet(positive), 1).expand((2,))",
    "MixtureSameFamily(Categorical(positive), Normal(others, unit))",
    "MixtureSameFamily(Categorical(vector.exp()), Gamma(positive, 2)).expand((2, 3))",
    "MixtureSameFamily(Categorical(logits=rows[:, 0]), MultivariateNormal(others, matrices))",
]
TRANSFORMED = [
    f"TransformedDistribution({base}, {transforms})"
    for base, transforms in [
        ("Normal(rows, unit)", "TanhTransform()"),
        ("Normal(vector, 1)", "[AffineTransform(rows, others), SigmoidTransform()]"),
        ("Laplace(rows, unit)", "[ExpTransform(), AffineTransform(0.1, -0.3)]"),
        ("Uniform(0 * unit, 1)", "[SigmoidTransform().inv, AffineTransform(deep, 2)]"),
        ("Normal(rows, unit)", "AffineTransform(vector, positive, event_dim=1)"),
        ("MultivariateNormal(rows, matrix)", "[AffineTransform(1, 0.2), TanhTransform()]"),
    ]
]
EVERY = [d for family in FAMILIES.values() for d in family] + WITHOUT_KL + TRANSFORMED
PAIRS = [(p, q) for family in FAMILIES.values() for p in family for q in family]
PAIRS += [
    (FAMILIES[p][0], FAMILIES[q][1])
    for p, q in [
        *((p, "Normal") for p in ("Beta", "Exponential", "Gamma", "Laplace")),
        ("Exponential", "Gamma"),
        ("Gamma", "Exponential"),
        ("Normal", "Laplace"),
    ]
]
PAIRS += [
    (d, d.replace("rows", "others", 1)) for d in TRANSFORMED if "(rows, " in d.split("), ")[0]
]
PAIRS += [(p, q) for p in FAMILIES["Uniform"] for q in FAMILIES["Normal"]]
PAIRS += [("Normal(rows, positive)", "Uniform(rows, 9)"), ("Beta(unit, 2)", "Uniform(rows, 9)")]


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


def has(d, name, *arguments):
    """Whether the distribution has such an attribute, or a method that can be called so."""
    try:
        found = getattr(d, name)
        if callable(found):
            found(*arguments)
    except (AttributeError, NotImplementedError):
        return False
    return True


def outcomes(expression):
    _, theirs = in_both(expression)
    torch.manual_seed(0)
    return theirs.enumerate_support() if theirs.has_enumerate_support else theirs.sample((5, 2))


@pytest.mark.parametrize("d", [*EVERY, "Categorical(logits=masked)"])
def test_log_prob_and_entropy(d):
    check("log_prob", f"{d}.log_prob(x)", x=outcomes(d))
    ours, theirs = in_both(d)
    assert has(ours, "entropy") == has(theirs, "entropy")
    if has(theirs, "entropy"):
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


ON_THE_LINE = ["Normal", "Uniform", "Exponential", "Laplace", "LogNormal"]


@pytest.mark.parametrize("d", [d for f in ON_THE_LINE for d in FAMILIES[f]] + TRANSFORMED[:4])
def test_cdf_and_icdf(d):
    check("cdf", f"{d}.cdf(x)", x=outcomes(d))
    check("icdf", f"{d}.icdf(unit)")


def test_cdf_of_a_mixture():
    check("cdf", "MixtureSameFamily(Categorical(positive), Normal(others, unit)).cdf(rows[:, 0])")


def test_gradient_of_a_gamma_sample():
    """PyTorch's is an approximation, to about three digits."""
    concentration = rt.logspace(-1, 3, 500, dtype=rt.float64).requires_grad_()
    rt.manual_seed(0)
    x = rt.distributions.Gamma(concentration, 1).rsample()
    x.sum().backward()
    theirs = torch._standard_gamma_grad(
        *(torch.from_dlpack(t.detach()) for t in (concentration, x))
    )
    torch.testing.assert_close(torch.from_dlpack(concentration.grad), theirs, rtol=2e-3, atol=0)


@pytest.mark.parametrize("d", EVERY)
def test_attributes(d):
    ours, theirs = in_both(d)
    for name in "batch_shape event_shape param_shape has_rsample has_enumerate_support".split():
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    # PyTorch shows no parameters for some, and for a mixture also those that it has derived.
    if "expand((" not in d and "Mixture" not in d and not repr(theirs).endswith("()"):
        assert repr(ours).replace("retape", "torch") == repr(theirs)
    x, y = torch.from_dlpack(ours.sample((2, 5))), theirs.sample((2, 5))
    assert (x.shape, x.dtype) == (y.shape, y.dtype)

    parameters = "loc scale low high probs logits covariance_matrix precision_matrix scale_tril"
    parameters += " concentration concentration0 concentration1 rate df"
    # PyTorch's precision_matrix has a gradient by the part of scale_tril that it does not read.
    d = d.replace("factors", "factors.tril()")
    for name in ["mean", "variance", *parameters.split()]:
        assert has(ours, name) == has(theirs, name), name
        if has(theirs, name):
            check("attributes", f"{d}.{name}")
    if has(theirs, "stddev"):
        # That of a certain Bernoulli has no derivative, and neither has an infinite one.
        is_smooth = not d.startswith(("Bernoulli", "StudentT(positive"))
        check("attributes", f"{d}.stddev" if is_smooth else f"{d}.stddev.detach()")
    if has(theirs, "mode"):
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
        return {name for name in dir(ours) if name[0] != "_" and name not in dir(theirs)}

    assert extra(rt.distributions, torch.distributions) == set()
    for d in EVERY:
        assert extra(*in_both(d)) == set()
