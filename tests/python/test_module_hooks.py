"""Backward hooks, the dicts of members, and Buffer. What takes `t` also runs on PyTorch."""

import copy
import pickle
from collections import OrderedDict

import pytest

import retape as rt
from retape import errors, nn


@pytest.fixture
def t():
    return rt


def listed(grads):
    return [None if grad is None else grad.tolist() for grad in grads]


def make_mixer(t):
    class Mixer(t.nn.Module):
        def forward(self, a, scale, b, unused):
            return a * scale * b, "note", a + 1

    return Mixer()


def test_backward_hooks_get_a_gradient_for_each_argument_and_output(t):
    mixer, seen = make_mixer(t), []
    mixer.register_full_backward_hook(lambda m, i, o: seen.append((m, listed(i), listed(o))))
    mixer.register_full_backward_pre_hook(lambda m, o: seen.append(listed(o)))
    a, unused = t.tensor([2.0], requires_grad=True), t.ones(1, requires_grad=True)
    product, note, _ = mixer(a, 3, t.tensor([5.0]), unused)
    (7 * product + a).backward()
    outputs = [[7], None, None]
    assert seen == [outputs, (mixer, [[105], None, [0], [0]], outputs)]
    assert note == "note" and a.grad == 106


def test_backward_hooks_replace_gradients_in_order(t):
    layer, x = t.nn.Linear(1, 1, False), t.ones(1, requires_grad=True)
    t.nn.init.constant_(layer.weight, 2)
    handles = [
        layer.register_full_backward_pre_hook(lambda m, o: (o[0] * 10,)),
        layer.register_full_backward_hook(lambda m, i, o: (i[0] * 3,)),
        layer.register_full_backward_hook(lambda m, i, o: (i[0] + o[0],), prepend=True),
    ]
    layer(x).backward()
    assert (x.grad, layer.weight.grad) == (90, 10)
    for handle in handles:
        handle.remove()
    assert t.autograd.grad(layer(x), x)[0] == 2


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
def test_a_backward_hook_runs_although_no_input_requires_grad(t):
    layer, seen = t.nn.Linear(1, 1), []
    handle = layer.register_full_backward_hook(lambda m, i, o: seen.append((i, listed(o))))
    layer(t.ones(1)).backward()
    with t.no_grad():
        layer(t.ones(1))
    assert seen == [((None,), [[1]])]
    handle.remove()
    layer.register_full_backward_hook(lambda m, i, o: o)
    with pytest.raises(RuntimeError, match="no input requires"):
        layer(t.ones(1)).backward()


def test_a_backward_hook_must_return_all_gradients(t):
    layer = t.nn.Tanh()
    layer.register_full_backward_hook(lambda m, i, o: (*i, *o))
    with pytest.raises(RuntimeError, match="hook"):
        layer(t.ones(1, requires_grad=True)).backward()


def test_second_derivatives_pass_a_backward_hook_unseen(t):
    layer, x, seen = t.nn.Sigmoid(), t.ones(1, requires_grad=True), []
    (expected,) = t.autograd.grad(t.autograd.grad(layer(x), x, create_graph=True), x)
    layer.register_full_backward_hook(lambda m, i, o: seen.append(i))
    (found,) = t.autograd.grad(t.autograd.grad(layer(x), x, create_graph=True), x)
    assert found == expected and len(seen) == 1


@pytest.mark.filterwarnings("ignore:Using a non-full backward hook")
def test_the_older_backward_hook_guides_a_relu_that_works_in_place(t):
    before, relu, seen = t.nn.Softplus(), t.nn.ReLU(inplace=True), []
    before.register_backward_hook(lambda m, i, o: seen.append(listed(o)))
    relu.register_backward_hook(lambda m, i, o: (i[0].clamp(min=0),))
    hidden = before(t.full((3,), 30.0, requires_grad=True))
    hidden -= t.tensor([0.0, 0.0, 40.0])
    relu(hidden)
    hidden.backward(t.tensor([2.0, -3.0, 4.0]))
    assert hidden.tolist() == [30, 30, 0] and seen == [[[2, 0, 0]]]


def test_members_are_written_through_their_dicts(t):
    net = t.nn.Sequential(t.nn.Linear(1, 1), t.nn.ReLU(), t.nn.Linear(1, 1))
    for name, child in reversed(net._modules.items()):
        if isinstance(child, t.nn.ReLU):
            net._modules[name] = t.nn.Tanh()
    net._modules["last"] = t.nn.Identity()
    assert net._modules.pop("2").in_features == 1 and "2" not in net._modules
    assert [type(layer).__name__ for layer in net] == ["Linear", "Tanh", "Identity"]
    assert len(net) == len(net._modules) == 3 and net[-1] is net.last

    layer, weight = net[0], net[0].weight
    layer._parameters["weight"] = 2 * weight
    del layer._parameters["bias"]
    layer.bias = None
    layer._buffers["steps"] = t.zeros(1)
    layer(t.ones(1)).backward()
    assert weight.grad == 2 and list(layer.state_dict()) == ["weight", "steps"]
    with pytest.raises(KeyError):
        layer._parameters["steps"]

    net._modules = OrderedDict(reversed(net._modules.items()))
    assert net[2] is layer and list(net._modules) == ["last", "1", "0"]


def test_a_copy_of_a_modules_dict_gets_members_of_its_own(t):
    layer = t.nn.Linear(1, 1)
    layer.register_buffer("scratch", t.zeros(1), persistent=False)
    twin = layer.__new__(type(layer))
    twin.__dict__ = layer.__dict__.copy()
    twin._parameters, twin._buffers = twin._parameters.copy(), twin._buffers.copy()
    del twin._parameters["bias"]
    assert list(layer.state_dict()) == ["weight", "bias"] and list(twin.state_dict()) == ["weight"]


def test_a_buffer_is_listed_when_it_is_assigned(t):
    net, values = t.nn.Module(), t.ones(2)
    net.kept = t.nn.Buffer(values)
    net.scratch = t.nn.Buffer(t.zeros(1), persistent=False)
    net.scratch += 1
    assert isinstance(net.kept, t.nn.Buffer) and net.kept.data_ptr() == values.data_ptr()
    assert not isinstance(net.kept + 1, t.nn.Buffer) and repr(net.kept) == "tensor([1., 1.])"
    for each in net, copy.deepcopy(net), pickle.loads(pickle.dumps(net)):
        assert list(each._buffers) == ["kept", "scratch"] and list(each.state_dict()) == ["kept"]
    assert net.double().scratch.dtype == t.float64
    net.weight = t.nn.Parameter(t.ones(1))
    with pytest.raises(TypeError):
        net.weight = t.nn.Buffer(values)


# ---- Where retape goes its own way


def test_a_dict_of_members_refuses_other_things_and_keeps_what_it_had():
    net = nn.Sequential(nn.ReLU())
    with pytest.raises(TypeError):
        net._modules["1"] = rt.relu
    with pytest.raises(TypeError):
        net._modules = {"0": nn.Tanh(), "1": 3}
    assert type(net[0]) is nn.ReLU and len(net) == 1


def test_a_backward_hook_warns_of_an_output_that_it_cannot_see():
    layer = nn.Identity()
    layer.register_full_backward_hook(print)
    with pytest.warns(UserWarning, match="will not run"):
        layer([rt.ones(1)])


def test_backward_hooks_run_under_transforms_and_keep_a_compiled_call_eager():
    layer, x = nn.Identity(), rt.ones(2, 1)
    layer.register_full_backward_hook(lambda m, i, o: (3 * i[0],))
    assert rt.vmap(rt.func.grad(lambda y: layer(y).sum()))(x).tolist() == [[3], [3]]
    assert rt.func.grad(lambda y: rt.vmap(layer)(y).sum())(x).tolist() == [[3], [3]]
    assert rt.func.jvp(layer, (x.requires_grad_(),), (x,))[1].tolist() == [[1], [1]]
    with pytest.raises(errors.ValueError, match="hook"):
        rt.compile(layer, fullgraph=True)(x)
