"""The Python side of ONNX. beside_pytorch/ holds it to other libraries."""

import copy
import io
import pickle
import types

import numpy as np
import pytest

import retape
from retape import nn


def through_a_file(model, args, **options):
    file = io.BytesIO()
    retape.onnx.export(model, args, file, **options)
    return retape.onnx.load(io.BytesIO(file.getvalue()))


def test_a_model_comes_back_as_a_module_with_its_names(tmp_path):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    model[3].eval()
    retape.onnx.export(model, retape.randn(1, 3), tmp_path / "é.onnx", dynamic_batch=True)
    assert [layer.training for layer in model] == [True, True, True, False]
    net = retape.onnx.load(tmp_path / "é.onnx")
    assert net.inputs == (("input", retape.float32, ("batch", 3)),)
    assert net.outputs[0].shape == ("batch", 2)
    assert isinstance(net.get_submodule("0").weight, nn.Parameter)
    assert model.load_state_dict(net.state_dict(), strict=False).unexpected_keys == []
    x = retape.randn(5, 3)
    retape.testing.assert_close(net(x), model.eval()(x))

    wide = copy.deepcopy(net).double()
    assert retape.autograd.gradgradcheck(lambda x: wide(x).sin(), x.double().requires_grad_())
    assert net(x).dtype == retape.float32
    with pytest.raises(TypeError, match="save its state_dict"):
        pickle.dumps(net)


def test_per_sample_gradients_and_compiled_training():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    net = through_a_file(model, retape.randn(1, 3), dynamic_batch=True)
    x = retape.randn(6, 3)

    def per_sample(module):
        def loss(weights, row):
            return retape.func.functional_call(module, weights, row[None]).square().sum()

        weights = dict(module.named_parameters())
        return retape.func.vmap(retape.func.grad(loss), (None, 0))(weights, x)

    retape.testing.assert_close(per_sample(net), per_sample(model))

    def step(module, optimizer):
        optimizer.zero_grad()
        module(x).square().mean().backward()
        optimizer.step()

    compiled = retape.compile(step, fullgraph=True)
    optimizers = [retape.optim.SGD(each.parameters(), lr=0.1) for each in (net, model)]
    for _ in range(10):
        compiled(net, optimizers[0])
        step(model, optimizers[1])
    assert compiled.report().replayed_calls > 0
    retape.testing.assert_close(net(x), model(x))


def test_arguments_may_nest_and_hold_other_values():
    def function(pair, power, *, gain):
        return {"y": (pair[0] - pair[1]) ** power * gain, "none": None, "rest": [gain + 1]}

    a, b, gain = retape.randn(3, 2)
    names = {"input_names": ["a", "b", "self"], "output_names": ["y"]}
    net = through_a_file(function, ((a, b), 3), kwargs={"gain": gain}, **names)
    assert [each.name for each in net.outputs] == ["y", "output_1"]
    retape.testing.assert_close(net(b, self=a, b=gain), ((b - gain) ** 3 * a, a + 1))
    with pytest.raises(ValueError, match='"a" is given twice'):
        net(a, a=a)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "reads the result of gt on the host"),
        (lambda x: retape.from_numpy(x.numpy() * 2), "on the host"),
        (lambda x: retape.tensor(x.tolist()), "on the host"),
        (lambda x: x * float(x[0]), "on the host"),
        (lambda x: x / float(np.from_dlpack(x).max()), "on the host"),
        (lambda x: retape.from_dlpack(x) * 2, "on the host"),
        (lambda x: x[x > 0], "calls nonzero"),
        (lambda x: x[: (x > 0).sum()], "on the host"),
        (lambda x: (x, 1.5), "must hold only tensors"),
    ],
)
def test_no_value_is_baked_in(function, message):
    with pytest.raises(ValueError, match=message):
        through_a_file(function, retape.ones(2))


@pytest.mark.parametrize(
    "make",
    [retape.tensor, retape.as_tensor, retape.from_numpy, retape.Tensor, retape.ones(1).new_tensor],
)
def test_an_array_inside_the_model_is_a_constant(make):
    net = through_a_file(lambda x: x + make(np.array([3, 4], "f")), retape.ones(2))
    assert net(retape.tensor([10.0, 40.0])).tolist() == [13, 44]


@pytest.mark.parametrize("holder", [types.SimpleNamespace(mask=retape.ones(2)), np.ones(2)])
def test_an_argument_that_could_hide_values_is_refused(holder):
    with pytest.raises(TypeError, match="could hide values"):
        through_a_file(lambda x, other: x, (retape.ones(2), holder))


def test_an_error_at_another_batch_size_says_so_and_ctrl_c_gets_through():
    with pytest.raises(retape.errors.ShapeError, match=r"tried the shapes \[\(2, 4\)\]"):
        through_a_file(nn.Linear(3, 1), retape.ones(2, 3), dynamic_batch=True, batch_dims=[1])

    def interrupted(x):
        if len(x) == 1:
            raise KeyboardInterrupt
        return -x

    with pytest.raises(KeyboardInterrupt):
        through_a_file(interrupted, retape.ones(2, 3), dynamic_batch=True)


def test_a_custom_function_is_named():
    class Twice(retape.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    with pytest.raises(ValueError, match="Twice, which is a custom op"):
        through_a_file(Twice.apply, retape.ones(2))
