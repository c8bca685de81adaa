import pytest

import retape as rt


@pytest.fixture
def x():
    return rt.tensor([1.0, 2.0], requires_grad=True)


def test_grad_and_data_are_writable(x):
    assert x.grad is None
    x.grad = given = rt.ones(2)
    assert x.grad is given
    (x * x).backward(rt.ones(2))
    assert x.grad.tolist() == [3, 5]
    x.data -= x.grad
    assert x.tolist() == [-2, -3] and x.is_leaf and x.requires_grad
    x.grad = None
    x.requires_grad = False
    assert x.grad is None and (x * 2).grad_fn is None
    with pytest.raises(RuntimeError, match="shape"):
        x.grad = rt.ones(3)


def test_the_tape_can_be_walked(x):
    y = (x * rt.ones(2)).log_softmax(0)
    assert y.grad_fn == y.grad_fn and f"grad_fn=<{y.grad_fn.name()}>" in repr(y)
    ((product, _),) = y.grad_fn.next_functions
    del y
    assert type(product).__name__ == "MulBackward0"
    assert [node and node.name() for node, _ in product.next_functions] == ["AccumulateGrad", None]


def test_the_tape_is_freed_unless_retained(x):
    y = (x * x).sum()
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.tolist() == [4, 8]
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


def test_backward_from_several_roots(x):
    square = x * x
    rt.autograd.backward([square.sum(), square], [None, rt.tensor([1.0, 0.0])])
    assert x.grad.tolist() == [4, 4]


def test_grad(x):
    (slope,) = rt.autograd.grad((x**3).sum(), x, create_graph=True)
    (curvature,) = rt.autograd.grad([slope], [x], grad_outputs=rt.ones(2))
    assert (slope.tolist(), curvature.tolist(), x.grad) == ([3, 12], [6, 12], None)
    unused = rt.ones(1, requires_grad=True)
    assert rt.autograd.grad(x.sum(), (x, unused), allow_unused=True)[1] is None
    assert rt.autograd.grad(x.sum(), (x, unused), materialize_grads=True)[1].tolist() == [0]
    with pytest.raises(RuntimeError, match="do not depend"):
        rt.autograd.grad(x.sum(), unused)


def test_modes_nest_and_survive_exceptions(x):
    off = rt.no_grad()
    with pytest.raises(KeyError), off, off:
        assert not (x * 2).requires_grad
        with rt.enable_grad():
            assert (x * 2).requires_grad
        assert not rt.is_grad_enabled()
        raise KeyError
    assert rt.is_grad_enabled()


def test_set_grad_enabled_is_a_call_or_a_context():
    with rt.set_grad_enabled(False):
        assert not rt.is_grad_enabled()
    assert rt.is_grad_enabled()
    rt.set_grad_enabled(False)
    assert not rt.is_grad_enabled()
    rt.set_grad_enabled(True)


@pytest.mark.parametrize(
    "decorator",
    [rt.no_grad, rt.no_grad(), rt.inference_mode(), lambda f: rt.set_grad_enabled(False)(f)],
)
def test_decorators(decorator):
    @decorator
    def function():
        return rt.is_grad_enabled()

    @decorator
    def generator():
        sent = yield rt.is_grad_enabled()
        try:
            yield sent, rt.is_grad_enabled()
        except KeyError:
            yield "caught", rt.is_grad_enabled()

    assert function() is False and function.__name__ == "function"
    steps = generator()
    assert next(steps) is False and rt.is_grad_enabled()
    assert steps.send(1) == (1, False) and steps.throw(KeyError()) == ("caught", False)
    assert list(steps) == [] and rt.is_grad_enabled()
