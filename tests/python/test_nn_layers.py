"""What the Python layers add to the C++ beneath them, and where they depart from PyTorch."""

import pytest

import retape as rt
from retape import errors, nn


def test_a_load_that_fails_changes_nothing():
    layer = nn.Linear(2, 2)
    before = layer.weight.tolist()
    with pytest.raises(errors.ShapeError, match='"bias" has shape'):
        layer.load_state_dict({"weight": rt.ones(2, 2), "bias": rt.ones(3)})
    with pytest.raises(TypeError, match="'bias' is a list"):
        layer.load_state_dict({"weight": rt.ones(2, 2), "bias": [1, 2]})
    assert layer.weight.tolist() == before


@pytest.mark.parametrize(
    "spelling",
    [
        "Linear(-1, 2)",
        "Linear(1, 2, dtype=rt.int64)",
        "Conv2d(3, 4, 3, groups=2)",
        "Conv2d(3, 4, (3, 3, 3))",
        "Conv2d(3, 4, 3, stride=2, padding='same')",
        "Conv2d(3, 4, 3, padding='full')",
        "Conv2d(3, 4, 3, padding_mode='mirror')",
        "ConvTranspose2d(3, 4, 3, padding_mode='reflect')",
        "ConvTranspose1d(1, 1, 2, 2)(rt.ones(1, 3), [8])",
        "Embedding(3, 2, padding_idx=3)",
        "Embedding(3, 2, sparse=True)",
        "Embedding.from_pretrained(rt.ones(2, 2, 2))",
        "Dropout(1.5)",
        "GroupNorm(3, 4)",
        "BatchNorm2d(2)(rt.ones(3, 2, 2))",
        "MultiheadAttention(5, 2)",
        "TransformerEncoderLayer(4, 2, activation='swish')",
        "RNN(2, 2, nonlinearity='gelu')",
        "LSTM(2, 2, proj_size=2)",
        "GRU(2, 3)(rt.ones(4, 1, 2), rt.ones(1, 2, 3))",
        "init.kaiming_normal_(rt.ones(2, 2), mode='fan')",
        "init.calculate_gain('gelu')",
    ],
)
def test_settings_that_make_no_sense_are_refused(spelling):
    with pytest.raises(errors.Error):
        eval(spelling, {**vars(nn), "rt": rt})


def test_an_lstm_refuses_a_lone_state_and_misshapen_weights():
    cell = nn.LSTMCell(2, 2)
    with pytest.raises(TypeError, match="pair"):
        cell(rt.ones(2, 2), rt.ones(2, 2))
    cell.weight_hh = nn.Parameter(rt.ones(3, 2))
    with pytest.raises(errors.ShapeError, match="4 gates"):
        cell(rt.ones(2, 2))


def test_batch_norm_counts_only_the_batches_that_it_takes():
    norm = nn.BatchNorm1d(1, momentum=None)
    norm(rt.tensor([[1.0], [3.0]]))
    with pytest.raises(errors.Error):
        norm(rt.ones(2, 3))
    norm(rt.tensor([[5.0], [7.0]]))
    norm.track_running_stats = False
    norm(rt.tensor([[50.0], [70.0]]))
    assert (norm.num_batches_tracked.item(), norm.running_mean.item()) == (2, 4)


def test_recurrent_layers_read_their_weights_at_each_call():
    layer = nn.RNN(1, 1, nonlinearity="relu", bias=False)
    layer.weight_ih_l0 = nn.Parameter(rt.tensor([[1.0]]))
    layer.weight_hh_l0 = nn.Parameter(rt.tensor([[2.0]]))
    output, h = layer(rt.ones(3, 1))
    assert (output.tolist(), h.tolist()) == ([[1], [3], [7]], [[7]])
    assert [[w.item() for w in cell] for cell in layer.all_weights] == [[1, 2]]


def test_a_pretrained_embedding_is_frozen():
    table = nn.Embedding.from_pretrained(rt.eye(3), padding_idx=-1)
    assert table(rt.tensor(2)).tolist() == [0, 0, 1]
    assert not table.weight.requires_grad and table.padding_idx == 2


def test_max_pooling_can_give_indices():
    values, indices = nn.MaxPool1d(2, return_indices=True)(rt.tensor([[1.0, 3.0, 4.0, 2.0]]))
    assert (values.tolist(), indices.tolist()) == ([[3, 4]], [[1, 2]])


def test_init_returns_its_parameter_off_the_tape():
    weight = nn.Linear(3, 2).weight
    assert nn.init.orthogonal_(weight, generator=rt.Generator().manual_seed(1)) is weight
    assert weight.is_leaf and (weight @ weight.T).allclose(rt.eye(2), atol=1e-6)


@pytest.mark.parametrize("norm_first", [False, True])
def test_an_encoder_layer_calls_its_sublayers_and_methods_as_they_are_now(norm_first):
    class Silent(nn.TransformerEncoderLayer):
        def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
            calls.append(is_causal)
            return rt.zeros_like(x)

    calls = []
    layer = Silent(4, 2, 4, dropout=0, norm_first=norm_first)
    layer.norm1, layer.norm2, layer.linear1, layer.linear2 = (nn.Identity() for _ in range(4))
    for name, child in layer.named_children():
        child.register_forward_hook(lambda *_, name=name: calls.append(name))
    layer.linear2.register_forward_hook(lambda module, inputs, output: output * 10)
    assert layer(rt.tensor([[1.0, -1, 2, 0]]), is_causal=True).tolist() == [[11, -1, 22, 0]]
    mlp = ["linear1", "dropout", "linear2", "dropout2"]
    assert calls == (
        ["norm1", True, "norm2", *mlp] if norm_first else [True, "norm1", *mlp, "norm2"]
    )


def test_a_batch_norm_that_stops_tracking_keeps_its_statistics_for_eval():
    norm = nn.BatchNorm1d(1, eps=0.75)
    norm.running_var.fill_(3.25)
    norm.track_running_stats = False
    x = rt.tensor([[2.0], [3.0]])
    assert norm(x).tolist() == [[-0.5], [0.5]]
    assert (norm.num_batches_tracked, norm.running_mean) == (0, 0)
    assert norm.eval()(x).tolist() == [[1], [1.5]]
