"""Normalised and averaged weights, and packed sequences, beside the rest of retape."""

import copy
import pickle

import pytest
from compiling import follows, replays

import retape as rt
from retape import errors, nn
from retape.nn import utils
from retape.nn.utils import parametrizations, parametrize, rnn
from retape.optim import swa_utils
from retape.testing import assert_close

FORMS = [
    pytest.param(utils.weight_norm, utils.remove_weight_norm, id="weight"),
    pytest.param(utils.spectral_norm, utils.remove_spectral_norm, id="spectral"),
    pytest.param(parametrizations.weight_norm, parametrize.remove_parametrizations, id="p-weight"),
    pytest.param(
        parametrizations.spectral_norm, parametrize.remove_parametrizations, id="p-spectral"
    ),
]


class Own(nn.Linear):
    gain = 1

    def forward(self, input):
        return self.gain * super().forward(input)


@pytest.mark.parametrize(("add", "remove"), FORMS)
def test_a_normalised_layer_is_copied_converted_and_swapped(add, remove):
    layer, x = add(Own(3, 2)), rt.randn(4, 3)
    layer(x).sum().backward()
    expected = layer.eval()(x)
    assert isinstance(layer, Own) and not hasattr(layer, "absent")
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        assert twin(x).equal(expected) and twin.double().weight.dtype == rt.float64
        assert type(remove(twin, "weight")) is Own and set(twin.state_dict()) == {"weight", "bias"}
        assert_close(twin(x.double()).float(), expected)
    assert layer(x).equal(expected)
    assert rt.func.functional_call(add(Own(3, 2)).eval(), layer.state_dict(), x).equal(expected)


@pytest.mark.parametrize(("add", "remove"), FORMS)
def test_a_normalised_layer_has_the_gradients_of_its_function(add, remove):
    layer, x = add(nn.Conv1d(2, 3, 2, dtype=rt.float64)), rt.randn(2, 4).double()
    layer(x)
    names, values = zip(*layer.eval().named_parameters(), strict=True)

    def function(*values):
        return rt.func.functional_call(layer, dict(zip(names, values, strict=True)), x)

    assert rt.autograd.gradcheck(function, values) and rt.autograd.gradgradcheck(function, values)
    stacked = [rt.stack([value, value]) for value in values]
    assert_close(rt.vmap(function)(*stacked)[1], layer(x))


@pytest.mark.parametrize(("add", "remove"), FORMS)
def test_a_step_with_a_normalised_layer_and_an_average_is_replayed(add, remove):
    def step(layer, sgd, average, x):
        sgd.zero_grad()
        layer(x).square().sum().backward()
        sgd.step()
        average.update_parameters(layer)

    def train(function):
        rt.manual_seed(0)
        layer = add(nn.Linear(3, 2))
        sgd = rt.optim.SGD(layer.parameters(), 0.01)
        average = swa_utils.AveragedModel(layer, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.5))
        for x in rt.randn(10, 4, 3):
            function(layer, sgd, average, x)
        return average.state_dict()

    compiled = rt.compile(step)
    assert_close(train(compiled), train(step), rtol=0, atol=0)
    assert compiled.report().replayed_calls > 0, str(compiled.report())


@pytest.mark.parametrize(("add", "remove"), FORMS)
def test_a_replay_follows_the_class_of_a_normalised_layer(add, remove, monkeypatch):
    layer = add(Own(3, 2)).eval()
    follows(lambda x: layer(x), lambda: monkeypatch.setattr(Own, "gain", 2))
    replays(rt.compile(layer), layer, rt.ones(3))


@pytest.mark.parametrize(("add", "remove"), FORMS)
def test_norms_keep_a_weight_frozen_and_refuse_mistakes(add, remove):
    layer = nn.Linear(3, 2, False).requires_grad_(False)
    for mistake in {"name": "bias"}, {"name": "in_features"}, {"dim": 2}:
        with pytest.raises(errors.Error, match="norm|parametrization"):
            add(layer, **mistake)
    with pytest.raises(errors.ValueError, match="remove"):
        remove(layer, "weight")
    assert type(layer) is nn.Linear and list(layer.state_dict()) == ["weight"]
    assert not add(layer)(rt.ones(3)).requires_grad
    with pytest.raises((TypeError, ValueError), match="remove"):
        layer.weight = nn.Parameter(rt.ones(2, 3))
    assert not remove(layer, "weight").weight.requires_grad


def test_a_parametrization_that_changes_the_shape_is_refused():
    layer = nn.Linear(3, 2)
    with pytest.raises(errors.ValueError, match="unsafe"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    assert type(layer) is nn.Linear and not hasattr(layer, "parametrizations")
    parametrize.register_parametrization(layer, "weight", nn.Flatten(0), unsafe=True)
    assert layer.weight.shape == (6,)
    with pytest.raises(NotImplementedError, match="right_inverse"):
        layer.weight = rt.ones(6)


def test_update_bn_puts_back_what_a_failure_has_changed():
    net = nn.Sequential(nn.BatchNorm1d(1).eval(), nn.Dropout())
    net[0].running_mean.fill_(5)
    for loader in [], [rt.ones(2, 1), rt.ones(2, 3)]:
        with pytest.raises(errors.Error):
            swa_utils.update_bn(loader, net)
        assert (net[0].running_mean, net[0].momentum) == (5, 0.1)
        assert not net[0].training and net[1].training


def test_an_average_refuses_another_model_and_a_wrong_decay():
    average = swa_utils.AveragedModel(nn.Linear(2, 2), avg_fn=lambda a, b, n: b)
    for _ in range(2):
        with pytest.raises(errors.ShapeError, match="update_parameters"):
            average.update_parameters(nn.Linear(1, 2))
        average.update_parameters(nn.Linear(2, 2))
    with pytest.raises(errors.ValueError, match="decay"):
        swa_utils.get_ema_avg_fn(2)


def test_packed_recurrences_have_second_derivatives_and_map_over_a_batch():
    lstm = nn.LSTM(2, 2, bidirectional=True, dtype=rt.float64)

    def function(x):
        output, (_, c) = lstm(rnn.pack_padded_sequence(x, [1, 3, 2], enforce_sorted=False))
        return rnn.pad_packed_sequence(output)[0] + c.sum()

    x = rt.randn(2, 3, 3, 2, dtype=rt.float64)
    first = x[0].clone().requires_grad_()
    assert rt.autograd.gradcheck(function, first) and rt.autograd.gradgradcheck(function, first)
    assert_close(rt.vmap(function)(x)[1], function(x[1]))


def test_pad_sequence_works_under_transforms_and_is_replayed():
    def function(x):
        return rnn.pad_sequence([rt.ones(1), x, 2 * x[:2]])

    x = rt.randn(2, 3)
    assert rt.vmap(function)(x)[1].equal(function(x[1]))
    assert rt.func.jacfwd(function)(x[0]).equal(rt.func.jacrev(function)(x[0]))
    replays(rt.compile(function), function, x[0])


def test_a_compiled_function_follows_the_lengths_of_packed_sequences():
    gru, x = nn.GRU(2, 2), rt.randn(3, 2, 2)

    def function(lengths):
        return gru(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[1]

    compiled = rt.compile(function)
    for lengths in [[3, 1]] * 6 + [[2, 3]] * 2:
        assert compiled(rt.tensor(lengths)).equal(function(lengths))


def test_a_transformer_is_replayed_and_takes_custom_halves():
    model, x = nn.Transformer(4, 2, 1, 1, 8, 0.0), rt.randn(3, 2, 4)
    replays(rt.compile(model), model, x, x, tgt_mask=model.generate_square_subsequent_mask(3))
    assert pickle.loads(pickle.dumps(model))(x, x).equal(model(x, x))
    joined = nn.Transformer(custom_encoder=model.encoder, custom_decoder=model.decoder)
    assert joined(x, x).equal(model(x, x))


def test_a_loaded_spectral_norm_shows_its_normalised_weight_in_eval_mode():
    trained, loaded = (nn.utils.spectral_norm(nn.Linear(3, 3)) for _ in range(2))
    trained(rt.ones(3))
    loaded.load_state_dict(trained.state_dict())
    assert rt.equal(loaded.eval().weight, trained.weight)
