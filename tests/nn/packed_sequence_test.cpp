// Padding and packing. tests/nn/record holds the packed recurrences to PyTorch's.

#include "retape/nn/packed_sequence.h"

#include "retape/compile.h"
#include "retape/func/modules.h"
#include "retape/nn/recurrent.h"
#include "retape/nn/transformer.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

constexpr Tolerance to_float_rounding = {1e-4, 1e-5};

std::vector<Tensor> uneven_tokens() { return {tensor({1, 2}), tensor({3, 4, 5}), tensor({6, 7})}; }

TEST_CASE("pad_sequence pads on either side, in either order of dims") {
  CHECK_SAME(nn::pad_sequence(uneven_tokens()), tensor({{1, 3, 6}, {2, 4, 7}, {0, 5, 0}}));
  CHECK_SAME(nn::pad_sequence(uneven_tokens(), {true, -1, nn::PaddingSide::left}),
             tensor({{-1, 1, 2}, {3, 4, 5}, {-1, 6, 7}}));
  CHECK_SAME(nn::pad_sequence({ones({0, 1}), ones({1, 1})}, {.padding_value = -inf}),
             tensor({{{-inf}, {1.0}}}));
  CHECK(nn::pad_sequence({ones({0, 2}), ones({0, 2})}).shape() == Shape{0, 2, 2});
}

TEST_CASE("packing sorts stably by length, and unpacking restores the order") {
  const std::vector<Tensor> sequences = uneven_tokens();
  const Tensor padded = nn::pad_sequence(sequences, {.batch_first = true});
  for (const nn::PackedSequence& packed :
       {nn::pack_sequence(sequences, {false}),
        nn::pack_padded_sequence(padded, {2, 3, 2}, {true, false})}) {
    CHECK_SAME(packed.data, tensor({3, 1, 6, 4, 2, 7, 5}));
    CHECK(packed.batch_sizes == std::vector<int64_t>{3, 3, 1});
    CHECK_SAME(packed.sorted_indices, tensor({1, 0, 2}));
    const auto [again, lengths] = nn::pad_packed_sequence(packed, {.batch_first = true});
    CHECK_SAME(again, padded);
    CHECK(lengths.to_vector<int64_t>() == std::vector<int64_t>{2, 3, 2});
    for (size_t i = 0; i < 3; ++i) {
      CHECK_SAME(nn::unpack_sequence(packed)[i], sequences[i]);
      CHECK_SAME(nn::unpad_sequence(padded, lengths, {true})[i], sequences[i]);
    }
  }
}

TEST_CASE("packing names what does not fit") {
  const Tensor x = ones({3, 2, 4});
  CHECK_ERROR(ValueError, "pad_sequence: there are no", nn::pad_sequence({}));
  CHECK_ERROR(ShapeError, "number 1 has (2, 1)", nn::pad_sequence({ones({2, 3}), ones({2, 1})}));
  CHECK_ERROR(ShapeError, "number 0 has ()", nn::pad_sequence({ones({})}));
  CHECK_ERROR(ValueError, "longest first", nn::pack_padded_sequence(x, {2, 3}));
  CHECK_ERROR(ValueError, "a length of 4", nn::pack_padded_sequence(x, {4, 3}));
  CHECK_ERROR(ValueError, "at least one step", nn::pack_padded_sequence(x, {3, 0}));
  CHECK_ERROR(ShapeError, "a batch of 3", nn::pack_padded_sequence(x, tensor({3, 2, 1})));
  nn::PackedSequence packed = nn::pack_padded_sequence(x, {3, 1});
  CHECK_ERROR(ValueError, "total_length is 2",
              nn::pad_packed_sequence(packed, {.total_length = 2}));
  const nn::GRU gru(4, 2);
  CHECK_ERROR(ShapeError, "GRU: expected h of shape (1, 2, 2)", gru(packed, ones({1, 3, 2})));
  packed.sorted_indices = tensor({0, 1});
  CHECK_ERROR(ShapeError, "unsorted_indices", gru(packed));
  packed.batch_sizes = {2, 1};
  CHECK_ERROR(ShapeError, "do not add up", gru(packed));
  packed.batch_sizes = {1, 3};
  CHECK_ERROR(ValueError, "never rise", nn::unpack_sequence(packed));
}

TEST_CASE("a packed LSTM gives each sequence what it would get alone, whatever the padding holds") {
  const nn::LSTM lstm(2, 3, {.num_layers = 2, .bidirectional = true});
  std::vector<Tensor> sequences;
  for (const int64_t steps : {2, 5, 1, 5}) {
    sequences.push_back(randn({steps, 2}, {.requires_grad = true}));
  }
  const Tensor padded = nn::pad_sequence(sequences, {.padding_value = nan});
  const nn::LSTMState first{randn({4, 4, 3}), randn({4, 4, 3})};
  const auto [output, last] =
      lstm(nn::pack_padded_sequence(padded, {2, 5, 1, 5}, {.enforce_sorted = false}), first);
  (output.data.sum() + last.c.sum()).backward();
  for (int64_t i = 0; i < 4; ++i) {
    const auto [own, state] = lstm(sequences[i], {first.h.select(1, i), first.c.select(1, i)});
    CHECK_CLOSE(nn::unpack_sequence(output)[i], own, to_float_rounding);
    CHECK_CLOSE(last.h.select(1, i), state.h, to_float_rounding);
    CHECK_CLOSE(sequences[i].grad(), autograd::grad({own.sum() + state.c.sum()}, {sequences[i]})[0],
                to_float_rounding);
  }
}

TEST_CASE("a compiled function is replayed for packed sequences of the same lengths") {
  nn::GRU gru(2, 3, {.bidirectional = true});
  const auto plain = [](nn::GRU& layer, const Tensor& x, const std::vector<int64_t>& lengths) {
    return layer(nn::pack_padded_sequence(x, lengths, {.enforce_sorted = false})).state;
  };
  const auto compiled = compile(plain, {.fullgraph = true});
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{2, 4, 1}, {4, 1, 3}}) {
    const int64_t before = compiled.report().replayed_calls;
    for (int call = 0; call < 6; ++call) {
      const Tensor x = randn({4, 3, 2});
      CHECK_SAME(compiled(gru, x, lengths), plain(gru, x, lengths));
    }
    CHECK(compiled.report().replayed_calls > before);
  }
}

TEST_CASE("a transformer's output depends neither on later targets nor on padding") {
  const nn::Transformer model(4, 2, {2, 2, 8, 0});
  const Tensor src = randn({5, 1, 4});
  const Tensor tgt = randn({4, 1, 4});
  const Tensor padding = arange(5).unsqueeze(0) >= 3;
  const Tensor whole = model(src, tgt,
                             {.tgt_mask = nn::Transformer::generate_square_subsequent_mask(4),
                              .src_key_padding_mask = padding,
                              .memory_key_padding_mask = padding});
  CHECK_CLOSE(whole.slice(0, 0, 2),
              model(src.slice(0, 0, 3), tgt.slice(0, 0, 2), {.tgt_is_causal = true}),
              to_float_rounding);
  CHECK_FALSE(model.decoder.layers[0].linear1.weight.equal(model.decoder.layers[1].linear1.weight));
  CHECK_ERROR(ShapeError, "MultiheadAttention", model(src, randn({4, 2, 4})));
}

TEST_CASE("a transformer is cloned, converted, called with other weights and compiled") {
  nn::Transformer model(4, 2, {1, 1, 8, 0});
  nn::Transformer other(4, 2, {1, 1, 8, 0});
  const Tensor x = randn({3, 2, 4});
  CHECK_SAME(func::functional_call(other, model.state_dict(), x, x), model(x, x));
  nn::Transformer wide = model.clone();
  wide.to(float64);
  CHECK_CLOSE(wide(x.to(float64), x.to(float64)).to(float32), model(x, x), to_float_rounding);
  const auto compiled = compile([](nn::Transformer& net, const Tensor& y) { return net(y, y); });
  for (int call = 0; call < 6; ++call) CHECK_SAME(compiled(model, x), model(x, x));
  CHECK(compiled.report().replayed_calls > 0);
}

}  // namespace
}  // namespace retape
