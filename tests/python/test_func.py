"""The containers, options and Functions around the transforms, whose logic C++ tests."""

import collections
import gc
import weakref

import pytest

import retape as rt
from retape import errors, func, nn
from retape.autograd import Function, forward_ad
from retape.testing import assert_close
from retape.utils.checkpoint import checkpoint


def doubles(*shape):
    return rt.randn(*shape, dtype=rt.float64)


def test_vmap_matches_dims_to_containers():
    Pair = collections.namedtuple("Pair", "total kept")
    x, w = doubles(3, 4), doubles(3)

    def function(data, scale, *, shift):
        return {
            "pair": Pair(data["x"].dot(data["w"]) * scale + shift, data["w"]),
            "top": data["x"].max(0),
        }

    mapped = rt.vmap(function, ({"w": None, "x": 1}, None), {"pair": (0, None), "top": 0})
    result = mapped({"x": x, "w": w}, 2, shift=1)
    assert_close(result["pair"].total, 2 * w @ x + 1)
    assert result["pair"].kept.shape == (3,)
    assert_close(result["top"].indices, x.argmax(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"in_dims": (0, 0)}, "in_dims has a sequence of 2 where there is a sequence of 1"),
        ({"in_dims": 0.5}, "holds ints and None"),
        ({"out_dims": (0, 0)}, "out_dims has a sequence of 2"),
        ({"randomness": "some"}, "randomness"),
        ({"chunk_size": 0}, "must be positive"),
    ],
)
def test_vmap_checks_its_options(options, message):
    with pytest.raises(errors.ValueError, match=message):
        rt.vmap(rt.sin, **options)(rt.ones(2))


@pytest.mark.parametrize(
    "read", [float, bool, rt.Tensor.tolist, rt.Tensor.numpy, rt.Tensor.__dlpack__]
)
def test_a_batched_tensor_cannot_be_read(read):
    with pytest.raises((errors.ValueError, BufferError), match="other values in each sample"):
        rt.vmap(lambda x: x * read(x))(rt.ones(2))


def test_an_exception_ends_the_transforms():
    def fails(x):
        raise KeyError(x.shape)

    with pytest.raises(KeyError):
        rt.vmap(func.hessian(fails))(rt.ones(2, 2))
    assert rt.rand(2).shape == (2,)


def test_argnums_and_aux():
    def function(a, params, *, power):
        return (a * params["w"] ** power).sum(), {"note": "text", "twice": 2 * a}

    a, params = rt.tensor([2.0]), {"w": rt.tensor([3.0])}
    (by_params, by_a), aux = func.grad(function, (-1, 0), has_aux=True)(a, params, power=2)
    assert (by_params["w"].item(), by_a.item(), aux["note"]) == (12, 9, "text")
    slope, (value, aux) = func.grad_and_value(function, has_aux=True)(a, params, power=2)
    assert (slope.item(), value.item(), aux["twice"].item()) == (9, 18, 4)
    with pytest.raises(errors.ValueError, match="argnums is 2"):
        func.grad(function, 2)(a, params)


def test_products_and_jacobians():
    a, b, v = doubles(3), doubles(3), doubles(3)

    def function(a, b):
        return {"product": a * b}

    _, pullback = func.vjp(function, a, b)
    assert_close(pullback({"product": v}), (v * b, v * a))
    assert_close(func.jvp(function, (a, b), (v, v))[1], {"product": v * (a + b)})
    for jacobian in (func.jacrev, func.jacfwd):
        assert_close(jacobian(function, (0, 1))(a, b), {"product": (b.diag(), a.diag())})
    assert_close(func.hessian(lambda p: p["x"].pow(3).sum())({"x": a})["x"]["x"], 6 * a.diag())
    assert_close(rt.autograd.functional.jacobian(rt.sin, a, vectorize=True), a.cos().diag())
    y = a.requires_grad_().sin()
    rows = rt.autograd.grad(y, a, rt.eye(3).double(), is_grads_batched=True)[0]
    assert_close(rows, a.cos().diag())
    with pytest.raises(errors.AutogradError, match="strict"):
        func.jvp(lambda _: b, (a,), (v,), strict=True)


def test_dual_tensors():
    x, t = doubles(3), doubles(3)
    with forward_ad.dual_level():
        y = forward_ad.make_dual(x, t).exp()
        assert_close(forward_ad.unpack_dual(y).tangent, x.exp() * t)
        with pytest.raises(errors.AutogradError, match="no derivative"):
            rt.linspace(0, y[0], 3)
        with pytest.raises(TypeError):
            x.add(t, alpha=y[0])
    assert forward_ad.unpack_dual(y).tangent is None
    assert rt.autograd.gradcheck(rt.exp, x.requires_grad_(), check_forward_ad=True)


class Exp(Function):
    @staticmethod
    def forward(x, scale):
        return rt.from_dlpack(x.detach().contiguous()).exp() * scale

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0], None


class ExpWithRules(Exp):
    @staticmethod
    def jvp(ctx, tangent, _):
        return tangent * ctx.saved_tensors[0]

    @staticmethod
    def vmap(info, in_dims, x, scale):
        assert (info.batch_size, in_dims) == (len(x), (0, None))
        return ExpWithRules.apply(x.movedim(0, -1), scale), -1


@pytest.mark.parametrize("op", [Exp, ExpWithRules])
def test_functions_with_rules_and_without(op):
    x = doubles(4, 2)

    def total(sample):
        return op.apply(sample, 3).sum()

    with rt.profiler.profile() as profile:
        for second in (
            func.hessian(total),
            func.jacrev(func.jacfwd(total)),
            func.jacfwd(func.jacfwd(total)),
        ):
            assert_close(rt.vmap(second)(x), 3 * x.exp().diag_embed())
    assert any(row.fallbacks for row in profile.key_averages()) == (op is Exp)
    outcomes = rt.testing.opcheck(total, x[0].clone().requires_grad_())
    assert outcomes["tangents against the backward"] == outcomes["vmap against a loop"] == "passed"


def test_a_function_with_a_jvp_keeps_no_output_alive():
    gc.disable()
    try:
        y = ExpWithRules.apply(doubles(2).requires_grad_(), 1)
        alive = weakref.ref(y)
        del y
        assert alive() is None
    finally:
        gc.enable()


def test_a_backward_in_numpy_runs_for_each_sample():
    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            return rt.from_numpy(2 * x.detach().numpy())

        @staticmethod
        def backward(ctx, grad):
            return rt.from_numpy(2 * grad.detach().numpy())

    for jacobian in (func.jacrev, func.jacfwd):
        assert_close(jacobian(Double.apply)(rt.ones(3)), 2 * rt.eye(3))


def test_functional_call_ties_checks_and_restores():
    net = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    own = net[1].weight = net[0].weight
    x, eye = rt.ones(2), rt.eye(2)
    assert_close(func.functional_call(net, {"1.weight": 3 * eye}, x, strict=True), 9 * x)
    untied = ({"0.weight": eye}, {"1.weight": 3 * eye})
    assert_close(func.functional_call(net, untied, (x,), tie_weights=False), 3 * x)
    for state, message in [(untied, "are tied"), ({"2.weight": eye}, "no parameter or buffer")]:
        with pytest.raises(errors.ValueError, match=message):
            func.functional_call(net, state, x)
    with pytest.raises(errors.ValueError, match="are not given"):
        func.functional_call(net, {}, x, strict=True)
    with pytest.raises(errors.ShapeError):
        func.functional_call(net, {"0.weight": rt.eye(3)}, x)
    assert net[0].weight is net[1].weight is own


def test_a_buffer_that_forward_assigns_goes_to_the_given_dict():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", rt.zeros(()))

        def forward(self):
            self.count = self.count + 1

    counter, state = Counter(), {"count": rt.ones(())}
    func.functional_call(counter, state)
    assert (state["count"].item(), counter.count.item()) == (2, 0)


def test_an_ensemble():
    nets = [nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.LSTM(3, 2)) for _ in range(3)]
    state, x = func.stack_module_state(nets), rt.randn(5, 2)
    outputs = rt.vmap(lambda own: func.functional_call(nets[0], own, x)[0])(state)
    assert_close(outputs[2], nets[2](x)[0])
    assert_close(state[1]["1.running_mean"][2], nets[2][1].running_mean)


def test_per_sample_gradients_are_compiled():
    net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))

    def loss(state, x):
        return func.functional_call(net, state, x).square().sum()

    per_sample = rt.vmap(func.grad(loss), (None, 0))
    compiled = rt.compile(per_sample)
    for _ in range(8):
        state, x = {name: p.detach() * 2 for name, p in net.named_parameters()}, rt.randn(5, 3)
        assert_close(compiled(state, x), per_sample(state, x), rtol=0, atol=0)
    assert compiled.report().replayed_calls > 0, compiled.report()


def test_a_checkpoint_inside_functional_call_uses_the_given_weights():
    class Net(nn.Linear):
        def forward(self, x):
            return checkpoint(lambda h: (h * self.weight).square(), x)

    weight = rt.full((1, 1), 10.0, requires_grad=True)
    func.functional_call(Net(1, 1), {"weight": weight}, rt.full((1,), 2.0)).sum().backward()
    assert weight.grad.item() == 80


def test_a_tangent_is_not_dropped_on_the_way_to_numpy():
    x = doubles(2)
    with pytest.raises(errors.AutogradError, match="has a tangent"):
        func.jvp(lambda a: rt.from_numpy(a.numpy()), (x,), (x,))
    with pytest.raises(BufferError, match="has a tangent"):
        func.jvp(rt.from_dlpack, (x,), (x,))
