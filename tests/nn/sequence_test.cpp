// Attention and recurrences. tests/nn/record holds their numbers to PyTorch's.

#include <algorithm>

#include "retape/nn/recurrent.h"
#include "retape/nn/transformer.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

constexpr Tolerance roughly = {1e-4, 1e-5};

TEST_CASE("an LSTMCell's gates are input, forget, cell and output") {
  const nn::LSTMCell cell(2, 3);
  const Tensor x = randn({4, 2});
  const nn::LSTMState old{randn({4, 3}), randn({4, 3})};
  const auto gates =
      (linear(x, cell.weight_ih, cell.bias_ih) + linear(old.h, cell.weight_hh, cell.bias_hh))
          .chunk(4, 1);
  const auto [h, c] = cell(x, old);
  CHECK_CLOSE(c, gates[1].sigmoid() * old.c + gates[0].sigmoid() * gates[2].tanh(), roughly);
  CHECK_CLOSE(h, gates[3].sigmoid() * c.tanh(), roughly);
  CHECK_CLOSE(cell(x[1], {old.h[1], old.c[1]}).h, h[1], roughly);
}

TEST_CASE("a GRUCell's reset gate scales the state's bias too") {
  const nn::GRUCell cell(2, 3);
  const Tensor x = randn({4, 2});
  const Tensor h = randn({4, 3});
  const auto a = linear(x, cell.weight_ih, cell.bias_ih).chunk(3, 1);
  const auto b = linear(h, cell.weight_hh, cell.bias_hh).chunk(3, 1);
  const Tensor fresh = (a[2] + (a[0] + b[0]).sigmoid() * b[2]).tanh();
  CHECK_CLOSE(cell(x, h), fresh.lerp(h, (a[1] + b[1]).sigmoid()), roughly);
}

TEST_CASE("an RNN runs each direction from its own end") {
  nn::RNN rnn(1, 1, {.nonlinearity = nn::Nonlinearity::relu, .bias = false, .bidirectional = true});
  rnn.load_state_dict({{"weight_ih_l0", ones({1, 1})},
                       {"weight_hh_l0", full({1, 1}, 10.0)},
                       {"weight_ih_l0_reverse", ones({1, 1})},
                       {"weight_hh_l0_reverse", full({1, 1}, 10.0)}});
  const auto [output, h] = rnn(tensor({{1.0}, {2.0}, {3.0}}), tensor({{4.0}, {5.0}}));
  CHECK_SAME(output, tensor({{41.0, 5321.0}, {412.0, 532.0}, {4123.0, 53.0}}));
  CHECK_SAME(h, tensor({{4123.0}, {5321.0}}));
}

TEST_CASE("an LSTM's state carries a sequence over two calls, and its gradient back") {
  nn::LSTM lstm(2, 4, {.num_layers = 2, .batch_first = true, .proj_size = 3});
  const Tensor x = randn({2, 5, 2}, {.requires_grad = true});
  const nn::LSTMResult whole = lstm(x);
  const nn::LSTMResult rest = lstm(x.slice(1, 2), lstm(x.slice(1, 0, 2)).state);
  CHECK(whole.state.h.shape() == Shape{2, 2, 3});
  CHECK_CLOSE(rest.output, whole.output.slice(1, 2), roughly);
  CHECK_CLOSE(rest.state.c, whole.state.c, roughly);
  CHECK_CLOSE(autograd::grad({rest.state.h.sum()}, {x})[0],
              autograd::grad({whole.state.h.sum()}, {x})[0], roughly);
  CHECK(lstm(ones({0, 5, 2})).output.shape() == Shape{0, 5, 3});
}

TEST_CASE("recurrent dropout acts between layers, in training") {
  nn::GRU gru(2, 3, {.num_layers = 2, .dropout = 1});
  const Tensor x = randn({4, 2});
  CHECK_SAME(gru(x).output, gru(-x).output);
  CHECK(gru(x).output.all().item<bool>());
  CHECK_FALSE(gru(x).state.equal(gru(-x).state));
  gru.eval();
  CHECK_FALSE(gru(x).output.equal(gru(-x).output));
}

TEST_CASE("recurrent layers name the size that is wrong") {
  const nn::LSTM lstm(2, 3);
  CHECK_ERROR(ShapeError, "LSTM: expected an input with 2 features", lstm(ones({4, 1, 3})));
  CHECK_ERROR(ShapeError, "at least one step", lstm(ones({0, 1, 2})));
  CHECK_ERROR(ShapeError, "2 or 3 dims", lstm(ones({2})));
  CHECK_ERROR(ShapeError, "c of shape (1, 5, 3)", lstm(ones({4, 5, 2}), {.c = ones({1, 1, 3})}));
  CHECK_ERROR(ShapeError, "GRUCell: expected h of shape (5, 3)",
              nn::GRUCell(2, 3)(ones({5, 2}), ones({3})));
  CHECK_ERROR(ValueError, "num_layers", nn::GRU(2, 3, {.num_layers = 0}));
  CHECK_ERROR(ValueError, "proj_size", nn::LSTM(2, 3, {.proj_size = 3}));
  CHECK_ERROR(ValueError, "dropout", nn::RNN(2, 3, {.dropout = -1}));
  CHECK_ERROR(ValueError, "tanh or relu",
              nn::RNNCell(2, 3, {.nonlinearity = nn::Nonlinearity::selu}));
}

TEST_CASE("attention hides the keys that its masks mark, with or without its weights") {
  const nn::MultiheadAttention attention(4, 2, {.batch_first = true});
  const Tensor x = randn({2, 3, 4});
  const Tensor padding = tensor({{false, false, false}, {false, true, false}});
  const auto [output, weights] =
      attention(x, x, x, {.key_padding_mask = padding, .is_causal = true});
  CHECK(values(weights > 0) == Values{1, 0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 1, 0, 0, 1, 0, 1});
  CHECK_CLOSE(weights.sum(-1), ones({2, 3}), roughly);

  const Tensor later = ones({3, 3}, {.dtype = bool_}).triu(1);
  const nn::AttentionResult fused = attention(x, x.clone(), x.clone(), {padding, false, later});
  CHECK_CLOSE(fused.output, output, roughly);
  CHECK_FALSE(fused.weights.defined());
  const Tensor first = x[0];
  CHECK_CLOSE(attention(first, first, first, {.need_weights = false, .is_causal = true}).output,
              output[0], roughly);
}

TEST_CASE("attention to no key at all gives the bias, weights of zero and finite gradients") {
  const nn::MultiheadAttention attention(4, 2);
  for (const bool need_weights : {false, true}) {
    const Tensor x = randn({3, 4}, {.requires_grad = true});
    const auto [output, weights] = attention(x, x, x, {ones({3}, {.dtype = bool_}), need_weights});
    CHECK_SAME(output, zeros({3, 4}));
    if (need_weights) CHECK_SAME(weights, zeros({3, 3}));
    output.sum().backward();
    CHECK_SAME(x.grad(), zeros({3, 4}));
  }
}

TEST_CASE("attention names the shape that is wrong") {
  const nn::MultiheadAttention attention(4, 2, {.kdim = 3});
  const Tensor q = ones({5, 2, 4});
  const Tensor k = ones({6, 2, 3});
  const Tensor v = ones({6, 2, 4});
  CHECK_ERROR(ShapeError, "a key with 3 features", attention(q, v, v));
  CHECK_ERROR(ShapeError, "a value for each key", attention(q, k, q));
  CHECK_ERROR(ShapeError, "positions, batch", attention(q.narrow(1, 0, 1), k, v));
  CHECK_ERROR(ShapeError, "(5, 6) or (4, 5, 6)", attention(q, k, v, {.attn_mask = ones({6, 5})}));
  CHECK_ERROR(ShapeError, "(2, 6)", attention(q, k, v, {.key_padding_mask = ones({6, 2})}));
  CHECK_ERROR(DTypeError, "int64", attention(q, k, v, {.attn_mask = ones({5, 6}).to(int64)}));
  CHECK_ERROR(ValueError, "multiple of num_heads", nn::MultiheadAttention(5, 2));
}

TEST_CASE("an encoder's layers start as copies of one, and share nothing") {
  nn::TransformerEncoderLayer layer(
      4, 2, {.dim_feedforward = 6, .dropout = 0, .activation = nn::SiLU(), .layer_norm_eps = 0.5});
  layer.to(float64);
  const nn::TransformerEncoder encoder(layer, 2);
  const Tensor x = randn({3, 2, 4}, {.dtype = float64});
  CHECK_CLOSE(encoder(x), layer(layer(x)), {1e-12, 1e-12});
  CHECK(encoder.parameter_count() == 2 * layer.parameter_count());
  layer.linear1.weight.requires_grad_(false);
  CHECK(std::ranges::count(nn::TransformerEncoder(layer, 2).parameters(), false,
                           &Tensor::requires_grad) == 2);
  CHECK_ERROR(ValueError, "swish", nn::TransformerEncoderLayer(4, 2, {.activation = "swish"}));
  CHECK_ERROR(ValueError, "parameters",
              nn::TransformerEncoderLayer(4, 2, {.activation = nn::PReLU()}));
}

}  // namespace
}  // namespace retape
