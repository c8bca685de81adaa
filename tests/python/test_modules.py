"""nn.Module and its containers. What takes `t` also runs on PyTorch, in beside_pytorch."""

import copy
import pickle
import weakref
from collections import OrderedDict

import pytest

import retape as rt


@pytest.fixture
def t():
    return rt


def make_net(t):
    class Net(t.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = t.nn.Sequential(t.nn.Linear(2, 3), t.nn.BatchNorm1d(3, affine=False))
            self.gain = t.nn.Parameter(t.ones(3))
            self.register_buffer("shift", t.rand(3))
            self.register_buffer("scratch", t.zeros(1), persistent=False)
            self.register_parameter("absent", None)
            self.plain = t.ones(1)

        def forward(self, x, scale=1):
            return scale * self.gain * self.body(x) + self.shift

    return Net()


def names(named):
    return " ".join(name for name, _ in named)


def test_members_are_listed_own_first(t):
    net = make_net(t)
    assert names(net.named_parameters()) == "gain body.0.weight body.0.bias"
    assert names(net.named_parameters("net", recurse=False)) == "net.gain"
    assert names(net.named_buffers(recurse=False)) == "shift scratch"
    assert names(net.named_modules()) == " body body.0 body.1"
    assert list(net.children()) == [net.body]
    assert list(net.state_dict())[:4] == "gain shift body.0.weight body.0.bias".split()
    assert net.get_parameter("body.0.bias") is net.get_submodule("body.0").bias
    assert net.get_buffer("shift") is net.shift
    assert list(net._parameters) == ["gain", "absent"]
    with pytest.raises(AttributeError):
        net.get_submodule("body.2")


def test_assignment_replaces_and_deletes_members(t):
    net = make_net(t)
    net.shift = t.ones(3)
    assert net.state_dict()["shift"].tolist() == [1, 1, 1]
    net.plain = t.nn.Parameter(t.ones(1))
    net.shift = t.nn.Parameter(t.ones(3))
    net.gain = None
    del net.body
    assert names(net.named_parameters()) == "plain shift"
    assert names(net.named_buffers()) == "scratch"
    assert not hasattr(net, "body")


def test_mistaken_members_are_refused(t):
    net = make_net(t)
    for name, value in [("gain", t.ones(3)), ("gain", t.nn.ReLU()), ("body", 1), ("shift", [1])]:
        with pytest.raises(TypeError):
            setattr(net, name, value)
    for name in "", "a.b", "gain", "plain", "train":
        with pytest.raises(KeyError):
            net.register_buffer(name, t.ones(1))
    with pytest.raises(NotImplementedError):
        t.nn.Module()(1)

    class Hasty(t.nn.Module):
        def __init__(self):
            self.layer = t.nn.ReLU()

    with pytest.raises(AttributeError, match="__init__"):
        Hasty()


def test_a_parameter_is_a_leaf_on_the_same_memory(t):
    values = t.ones(2, requires_grad=True) * 2
    parameter = t.nn.Parameter(values)
    assert parameter.is_leaf and parameter.requires_grad
    assert parameter.data_ptr() == values.data_ptr()
    assert type(parameter + 1) is t.Tensor
    assert not t.nn.Parameter(data=t.tensor([1]), requires_grad=False).requires_grad
    assert repr(parameter) == "Parameter containing:\ntensor([2., 2.], requires_grad=True)"


def test_tied_weights_are_trained_once_and_stored_twice(t):
    first, second = t.nn.Linear(2, 2, False), t.nn.Linear(2, 2, False)
    second.weight = first.weight
    net = t.nn.Sequential(first, second, first)
    assert names(net.named_parameters()) == "0.weight"
    assert list(net.state_dict()) == ["0.weight", "1.weight", "2.weight"]
    assert len(net) == 3 and list(net.children()) == [first, second]
    twin = copy.deepcopy(net).double()
    assert twin[0] is twin[2] and twin[0].weight is twin[1].weight
    assert first.weight.dtype == t.float32


def test_load_state_dict_converts_and_reports(t):
    source, net = make_net(t).double(), make_net(t)
    assert repr(net.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert net.shift.equal(source.shift.float())
    state = {**source.state_dict(), "epoch": 3}
    del state["gain"], state["body.1.num_batches_tracked"]
    assert net.load_state_dict(state, strict=False) == (["gain"], ["epoch"])
    with pytest.raises(RuntimeError, match=r"(?s)gain.*epoch.*shift"):
        net.load_state_dict({**state, "shift": t.ones(4)})


def test_to_keeps_parameters_and_replaces_buffers(t):
    net = make_net(t)
    net(t.randn(4, 2)).sum().backward()
    gain, shift = net.gain, net.shift
    assert net.to("cpu", t.float64) is net
    assert net.gain is gain and gain.dtype == gain.grad.dtype == net.shift.dtype == t.float64
    assert shift.dtype == net.plain.dtype == t.float32
    assert net.body[1].num_batches_tracked.dtype == t.int64
    assert net.to(t.ones(1).half()).gain.dtype == t.float16
    conv = t.nn.Conv2d(2, 3, 4).to(memory_format=t.channels_last)
    assert conv.weight.stride() == (32, 1, 8, 2)
    with pytest.raises(TypeError):
        net.to(t.int32)


def test_modes_freezing_and_apply_reach_descendants(t):
    net, seen = make_net(t), []
    assert net.apply(seen.append) is net
    assert seen == [*net.body, net.body, net]
    assert not net.eval().body[1].training and net.train().body[1].training
    net.body.requires_grad_(False)
    net(t.randn(4, 2)).square().sum().backward()
    assert net.body[0].weight.grad is None and net.gain.grad.all()
    net.zero_grad(set_to_none=False)
    assert net.gain.grad.tolist() == [0, 0, 0]
    net.zero_grad()
    assert net.gain.grad is None


def test_forward_hooks_see_and_replace_values(t):
    layer, x = t.nn.Identity(), t.tensor(1)
    before = layer.register_forward_pre_hook(lambda module, args: args[0] + 1)
    after = layer.register_forward_hook(lambda module, args, output: output * 10)
    with layer.register_forward_hook(lambda module, args, output: output + 3, prepend=True):
        assert layer(x) == 50
    assert layer(x) == 20 and layer.forward(x) == 1
    before.remove()
    after.remove()
    after.remove()
    assert layer(x) is x

    seen = []
    layer.register_forward_pre_hook(lambda m, a, k: ((k["value"],), {}), with_kwargs=True)
    layer.register_forward_hook(lambda m, a, k, y: seen.append((a, k, y)), with_kwargs=True)
    assert layer(value=5) == 5
    layer.register_forward_hook(lambda m, a, y: seen.append(y), always_call=True)
    with pytest.raises(KeyError):
        layer(other=5)
    assert seen == [((5,), {}, 5), None]


def test_copies_and_pickles_are_independent(t):
    net = t.nn.Sequential(t.nn.Linear(2, 6), t.nn.TransformerEncoderLayer(6, 2, 4), t.nn.GRU(6, 2))
    x = t.randn(3, 2)
    expected = net.eval()(x)[0]
    twins = copy.deepcopy(net), pickle.loads(pickle.dumps(net))
    t.nn.init.zeros_(net[0].weight)
    for twin in twins:
        assert all(type(parameter) is t.nn.Parameter for parameter in twin.parameters())
        assert twin(x)[0].equal(expected)


def test_lists_behave_as_lists(t):
    a, b, c, d = t.nn.ReLU(), t.nn.Tanh(), t.nn.SiLU(), t.nn.Mish()
    for items in t.nn.ModuleList([a, b]), t.nn.Sequential(a, b):
        items.append(c).insert(1, d)
        assert list(items) == [a, d, b, c] and items[-1] is c
        assert type(items[1:3]) is type(items) and list(items[1:3]) == [d, b]
        assert items.pop(0) is a
        items[0] = a
        del items[1]
        assert list(items.named_children()) == [("0", a), ("1", c)]
        with pytest.raises(IndexError):
            items[2]
        with pytest.raises(TypeError):
            items.append(t.relu)
    named = t.nn.Sequential(OrderedDict(one=a, two=b))
    assert named.two is b and names(named[1:].named_children()) == "two"


def test_dicts_and_parameter_containers_list_their_items(t):
    layers = t.nn.ModuleDict({"b": t.nn.Linear(1, 1, False), "a": t.nn.ReLU()})
    layers.update([("c", t.nn.PReLU())])
    del layers["a"]
    assert list(layers) == ["b", "c"] and "a" not in layers and layers.c is layers["c"]
    layers["list"] = t.nn.ParameterList([t.ones(1), t.nn.Parameter(t.ones(2))])
    layers["dict"] = t.nn.ParameterDict({"y": t.ones(1), "x": t.ones(2)})
    assert names(layers.named_parameters()) == "b.weight c.weight list.0 list.1 dict.x dict.y"


def test_repr_nests_and_merges_equal_neighbours(t):
    class Noted(t.nn.ModuleDict):
        def extra_repr(self):
            return "one\ntwo"

    layers = t.nn.ModuleList([t.nn.ReLU(), t.nn.ReLU(), t.nn.Tanh()])
    assert repr(Noted({"layers": layers})) == (
        "Noted(\n  one\n  two\n"
        "  (layers): ModuleList(\n    (0-1): 2 x ReLU()\n    (2): Tanh()\n  )\n)"
    )


def test_parameters_go_to_a_vector_and_back(t):
    layer = t.nn.Linear(2, 2)
    t.nn.utils.vector_to_parameters(t.arange(6.0), layer.parameters())
    assert layer.weight.tolist() == [[0, 1], [2, 3]]
    t.nn.utils.parameters_to_vector(layer.parameters()).square().sum().backward()
    assert layer.bias.grad.tolist() == [8, 10]


def test_a_module_is_freed_without_the_collector(t):
    layer = t.nn.Sequential(t.nn.Linear(1, 1))
    handle = layer.register_forward_hook(lambda *_: None)
    weight = weakref.ref(layer[0].weight)
    del layer
    assert weight() is None
    handle.remove()


def test_a_list_keeps_its_order_through_every_change(t):
    layers = [t.nn.Linear(1, n + 1) for n in range(6)]
    items = t.nn.ModuleList(layers[:3])
    assert items[2] is layers[2] and items.pop(-1) is layers[2] and len(items) == 2
    items.add_module("2", layers[3])
    setattr(items, "0", layers[4])
    items.append(layers[5])
    assert [items[i] for i in range(len(items))] == [layers[n] for n in (4, 1, 3, 5)]
    twin = copy.deepcopy(items)
    del items[:2]
    assert [*reversed(items)] == [layers[5], layers[3]] and len(twin) == 4


def test_every_conversion_calls_an_overridden_apply(t):
    class Anchored(t.nn.Linear):
        def _apply(self, fn):
            super()._apply(fn)
            self.anchors, self.seen = fn(self.anchors), self.weight.dtype
            return self

    net = t.nn.Sequential(Anchored(1, 1))
    net[0].anchors = t.ones(2)
    assert net.double()[0].anchors.dtype == net[0].seen == t.float64
    assert net.to("cpu", t.float16)[0].anchors.dtype == t.float16
    net(t.ones(1).half()).sum().backward()
    net._apply(lambda x: x * 0 + 3)
    net._apply(lambda x: x + 1, recurse=False)
    assert net[0].weight == net[0].bias.grad == net[0].anchors[0] == 3


def test_an_overridden_load_converts_old_states(t):
    class Head(t.nn.Module):
        _version = 2

        def __init__(self):
            super().__init__()
            self.inner = t.nn.Linear(1, 1)
            self.register_buffer("table", t.zeros(1))

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            if metadata.get("version", 1) < 2:
                state[prefix + "inner.weight"] = 2 * state.pop(prefix + "half")
            self.table = t.empty(state[prefix + "table"].shape)
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            self.total = self.table.sum()

    net = t.nn.Sequential(Head())
    old = {"0.half": t.ones(1, 1), "0.table": t.ones(3), "0.inner.other": t.ones(1), "1.x": 0}
    assert net.load_state_dict(old, strict=False) == (["0.inner.bias"], ["1.x", "0.inner.other"])
    assert net[0].inner.weight == 2 and net[0].total == 3 and "0.half" in old
    twin = t.nn.Sequential(Head())
    twin.load_state_dict(net.state_dict())
    assert twin[0].inner.weight == 2


def test_extra_state_and_an_overridden_save_are_in_the_state_dict(t):
    class Worded(t.nn.Linear):
        def get_extra_state(self):
            return self.words

        def set_extra_state(self, state):
            self.words = state

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "weight"] = t.ones(1, 1)

    net, twin = (t.nn.Sequential(Worded(1, 1, False)) for _ in range(2))
    net[0].words = ["a"]
    assert list(net.state_dict()) == ["0.weight", "0._extra_state"]
    twin.load_state_dict(net.state_dict())
    assert twin[0].words == ["a"] and twin[0].weight == 1
    with pytest.raises(RuntimeError, match="_extra_state"):
        twin.load_state_dict({"0.weight": t.ones(1, 1)})
