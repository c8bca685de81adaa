import numpy
import pytest

import retape
from retape.autograd import Function, GradcheckError, GradcheckNote, gradcheck, gradcheck_report
from retape.autograd.function import once_differentiable
from retape.testing import assert_close, opcheck


def random_leaf(*shape):
    return retape.randn(*shape, requires_grad=True)


class Cube(Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.slope * ctx.saved_tensors[0] ** 2, None


class SineOf32(Function):
    @staticmethod
    def forward(ctx, x):
        assert x.dtype is retape.float32
        ctx.save_for_backward(x)
        return retape.from_numpy(numpy.sin(x.numpy()))

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        return retape.from_numpy(grad.numpy() * numpy.cos(ctx.saved_tensors[0].numpy()))


def test_a_wrong_function_is_named():
    x = random_leaf(2, 3)
    assert gradcheck(Cube.apply, (x, 3)) is True
    assert gradcheck(Cube.apply, (x, 2), raise_exception=False) is False
    with pytest.raises(GradcheckError, match=r"(?s)culprit: Cube, in call 2.*0\.6667 times"):
        gradcheck(lambda t: Cube.apply(Cube.apply(t, 3).sin(), 2), x, fast_mode=True)
    assert gradcheck_report(lambda t: Cube.apply(t, 2).sin(), x, order=2).culprits == ("Cube",)


def test_a_kink_and_a_narrow_kernel_pass_with_a_note():
    with pytest.warns(GradcheckNote, match="kink of relu"):
        assert gradcheck(retape.relu, retape.zeros(2, requires_grad=True))
    with pytest.warns(GradcheckNote, match="computes in float32"):
        assert gradcheck(SineOf32.apply, random_leaf(4))


def test_an_interrupt_ends_a_check():
    calls = []

    def interrupted(x):
        calls.append(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gradcheck(interrupted, random_leaf(2))
    assert len(calls) == 1


def test_opcheck():
    assert set(opcheck(Cube.apply, (random_leaf(2, 3), 3)).values()) <= {"passed", "skipped"}
    assert opcheck(SineOf32.apply, random_leaf(3))["second order"] == "skipped"
    with pytest.raises(AssertionError, match="FAILED   first order"):
        opcheck(Cube.apply, (random_leaf(2), 2))


def test_assert_close_looks_into_containers():
    ones = retape.ones(2)
    assert_close({"a": [ones, 1.0, None]}, {"a": (ones + 1e-7, 1.0, None)})
    with pytest.raises(AssertionError, match=r"in item \['a'\], in item \[1\], 2 of 2 elements"):
        assert_close({"a": [ones, ones]}, {"a": [ones, ones * 2]})
    with pytest.raises(AssertionError, match="the lengths differ"):
        assert_close([ones], [ones, ones])
    with pytest.raises(AssertionError, match="1 of 1"):
        assert_close(1.0, 1.000001)


def test_a_module_is_checked_by_its_parameters():
    class Net(retape.nn.Module):
        def __init__(self, container):
            super().__init__()
            self.norm = retape.nn.BatchNorm1d(3)
            self.layers = container([retape.nn.Linear(3, 1, bias=False)])

        def forward(self, x):
            return self.layers[0](self.norm(x))

    x = retape.randn(4, 3)
    net = Net(retape.nn.ModuleList)
    assert gradcheck_report(net, x).text == "gradcheck passed: 84 derivatives agree"
    assert net.norm.num_batches_tracked == 0
    assert net.norm.weight.dtype is retape.float32
    assert retape.nn.unlisted_parameters(net, net(x).sum()) == []

    forgetful = Net(retape.nn.Unlisted)
    (found,) = retape.nn.unlisted_parameters(forgetful, forgetful(x).sum())
    assert found is forgetful.layers[0].weight
    assert "would never be trained" in gradcheck_report(forgetful, x).text


def test_the_path_to_the_input_of_a_module_is_checked():
    class Leaky(retape.nn.Module):
        def forward(self, x):
            return x * x.detach()

    x = retape.randn(3)
    assert "input 0 is off by a constant factor" in gradcheck_report(Leaky(), x).text
    assert gradcheck_report(retape.nn.ReLU(inplace=True), x)
    assert not x.requires_grad


def test_what_could_not_be_judged_is_counted():
    report = gradcheck_report(lambda x: x.sin() + 1e17, retape.ones(1, requires_grad=True))
    assert not report
    assert (report.compared, report.unjudged) == (0, 1)


def test_a_function_that_reads_a_captured_parameter_is_reported():
    weight = retape.randn(3, requires_grad=True)

    class Scale(retape.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * weight

        @staticmethod
        def backward(ctx, grad):
            return grad * weight

    report = gradcheck_report(Scale.apply, retape.randn(3, requires_grad=True))
    assert report.culprits == ("Scale",)
    assert "captured tensor of shape (3,)" in report.text


def test_nested_outputs_and_captured_parameters_are_checked():
    assert not gradcheck_report(lambda x: (x.sin(), {"a": [Cube.apply(x, 2)]}), random_leaf(2))
    layer = retape.nn.Linear(2, 2)
    parameters = tuple(layer.parameters())
    x = retape.randn(3, 2)

    def through(slope):
        return lambda *_: Cube.apply(layer(x.type_as(layer.weight)), slope)

    assert gradcheck(through(3), parameters) is True
    assert gradcheck_report(through(2), parameters).culprits == ("Cube",)


def test_a_buffer_that_is_assigned_to_is_left_as_it_was():
    class Average(retape.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("average", retape.zeros(2))

        def forward(self, x):
            self.average = self.average + 1
            return x * self.average

    module = Average()
    assert gradcheck(module, random_leaf(2))
    assert (module.average.tolist(), module.average.dtype) == ([0, 0], retape.float32)
