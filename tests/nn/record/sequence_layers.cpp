#include "record.h"
#include "retape/nn/recurrent.h"
#include "retape/nn/transformer.h"
#include "retape/tensor.h"

namespace retape::testing {
namespace {

using Shapes = std::vector<Shape>;

Tensors normal_in(const Shapes& shapes) {
  Tensors tensors;
  for (const Shape& shape : shapes) tensors.push_back(randn(shape));
  return tensors;
}

Tensor later_keys(int64_t count) { return ones({count, count}, {.dtype = bool_}).triu(1); }

Tensor padding_of(int64_t keys) { return arange(keys) >= tensor({{keys}, {keys - 2}}); }

/// The inputs are query, key, value, key_padding_mask and attn_mask. An empty one is absent, and
/// an absent key makes it self-attention.
void attend(Recorder& record, const char* spelling, nn::MultiheadAttention layer,
            FunctionRef<Tensors()> inputs, nn::AttendOptions options = {}) {
  const auto flag = [](bool value) { return value ? "True" : "False"; };
  const std::string call = fmt::format(
      "m(x[0], *(t if t.numel() else x[0] for t in x[1:3]), x[3] if x[3].numel() else None, {}, "
      "x[4] if x[4].numel() else None, {}, {})",
      flag(options.need_weights), flag(options.average_attn_weights), flag(options.is_causal));
  record.layer(spelling, layer, call, inputs, [&](const Tensors& x) {
    const auto given = [&](int i, const Tensor& other) { return x[i].numel() > 0 ? x[i] : other; };
    options.key_padding_mask = given(3, {});
    options.attn_mask = given(4, {});
    const auto [output, weights] = layer(x[0], given(1, x[0]), given(2, x[0]), options);
    return Tensors{output, weights};
  });
}

void record_attention(Recorder& record) {
  using Layer = nn::MultiheadAttention;
  const Tensor none = empty(0);
  const auto self = [&] { return normal_in({{4, 2, 6}, 0, 0, 0, 0}); };
  const auto causal = [&] { return Tensors{randn({4, 2, 6}), none, none, none, later_keys(4)}; };
  const auto both_masks = [&] {
    return Tensors{randn({2, 4, 6}), none, none, padding_of(4), later_keys(4)};
  };
  const auto cross = [] { return normal_in({{2, 4, 6}, {2, 5, 3}, {2, 5, 7}, {2, 5}, {6, 4, 5}}); };
  const auto unbatched = [] { return normal_in({{4, 6}, {5, 6}, {5, 6}, 5, {2, 4, 5}}); };
  for (const bool weights : {true, false}) {
    attend(record, "MultiheadAttention(6, 2)", Layer(6, 2), self, {.need_weights = weights});
    attend(record, "MultiheadAttention(6, 2, 1.0)", Layer(6, 2, {.dropout = 1}), self,
           {.need_weights = weights});
    attend(record, "MultiheadAttention(6, 3, bias=False)", Layer(6, 3, {.bias = false}), causal,
           {.need_weights = weights, .is_causal = true});
    attend(record, "MultiheadAttention(6, 2, 0.0, True, True, True, batch_first=True)",
           Layer(6, 2, {.add_bias_kv = true, .add_zero_attn = true, .batch_first = true}),
           both_masks, {.need_weights = weights, .is_causal = true});
    attend(record, "MultiheadAttention(6, 3, kdim=3, vdim=7, batch_first=True)",
           Layer(6, 3, {.kdim = 3, .vdim = 7, .batch_first = true}), cross,
           {.need_weights = weights, .average_attn_weights = false});
    attend(record, "MultiheadAttention(6, 2, batch_first=True)", Layer(6, 2, {.batch_first = true}),
           unbatched, {.need_weights = weights});
  }
}

template <class Encoder>
void encode(Recorder& record, const char* spelling, Encoder encoder, const Shape& shape) {
  record.layer(
      spelling, encoder, "m(*x)",
      [&] { return Tensors{randn(shape), later_keys(4), padding_of(4)}; },
      [&](const Tensors& x) { return Tensors{encoder(x[0], {x[1], x[2]})}; });
}

void record_encoders(Recorder& record) {
  using Layer = nn::TransformerEncoderLayer;
  encode(record, "TransformerEncoderLayer(6, 2, 8, 0.0)", Layer(6, 2, {8, 0}), {4, 2, 6});
  encode(record, "TransformerEncoderLayer(6, 2, 8, 1.0)", Layer(6, 2, {8, 1}), {4, 2, 6});
  encode(record, "TransformerEncoderLayer(6, 3, 8, 0.0, 'gelu', 0.1, True, True, False)",
         Layer(6, 3, {8, 0, "gelu", 0.1, true, true, false}), {2, 4, 6});
  encode(
      record,
      "TransformerEncoder(TransformerEncoderLayer(6, 2, 8, 0.0, lambda x: x.tanh(), 0.1, True, "
      "True), 3, LayerNorm(6), False)",
      nn::TransformerEncoder(Layer(6, 2, {8, 0, nn::Tanh(), 0.1, true, true}), 3, nn::LayerNorm(6)),
      {2, 4, 6});
}

template <class Decoder>
void decode(Recorder& record, const char* spelling, Decoder decoder, bool batch_first) {
  const auto steps = [&](int64_t count) {
    return batch_first ? randn({2, count, 6}) : randn({count, 2, 6});
  };
  record.layer(
      spelling, decoder, "m(*x)",
      [&] {
        return Tensors{steps(4),      steps(5),      later_keys(4),
                       eye(4, 5) > 0, padding_of(4), padding_of(5)};
      },
      [&](const Tensors& x) { return Tensors{decoder(x[0], x[1], {x[2], x[3], x[4], x[5]})}; });
}

void record_decoders(Recorder& record) {
  using Layer = nn::TransformerDecoderLayer;
  decode(record, "TransformerDecoderLayer(6, 2, 8, 0.0)", Layer(6, 2, {8, 0}), false);
  decode(record, "TransformerDecoderLayer(6, 2, 8, 1.0)", Layer(6, 2, {8, 1}), false);
  decode(record, "TransformerDecoderLayer(6, 3, 8, 0.0, 'gelu', 0.1, True, True, False)",
         Layer(6, 3, {8, 0, "gelu", 0.1, true, true, false}), true);
  decode(record, "TransformerDecoder(TransformerDecoderLayer(6, 2, 8, 0.0), 2, LayerNorm(6))",
         nn::TransformerDecoder(Layer(6, 2, {8, 0}), 2, nn::LayerNorm(6)), false);
}

void record_transformers(Recorder& record) {
  nn::Transformer masked(6, 2, {2, 1, 8, 0});
  record.layer(
      "Transformer(6, 2, 2, 1, 8, 0.0)", masked, "m(*x)",
      [] {
        return normal_in({{5, 2, 6}, {4, 2, 6}, {5, 5}, {4, 4}, {4, 5}, {2, 5}, {2, 4}, {2, 5}});
      },
      [&](const Tensors& x) {
        return Tensors{masked(x[0], x[1], {x[2], x[3], x[4], x[5], x[6], x[7]})};
      });
  nn::Transformer causal(6, 3, {1, 2, 8, 0, "gelu", 0.1, true, true, false});
  record.layer(
      "Transformer(6, 3, 1, 2, 8, 0.0, 'gelu', None, None, 0.1, True, True, False)", causal,
      "m(*x, tgt_mask=m.generate_square_subsequent_mask(4), tgt_is_causal=True)",
      [] { return normal_in({{2, 5, 6}, {2, 4, 6}}); },
      [&](const Tensors& x) { return Tensors{causal(x[0], x[1], {.tgt_is_causal = true})}; });
}

Tensors flat(const Tensor& h) { return {h}; }
Tensors flat(const nn::LSTMState& state) { return {state.h, state.c}; }
Tensors flat(const nn::RNNResult& result) { return {result.output, result.state}; }
Tensors flat(const nn::LSTMResult& result) {
  return {result.output, result.state.h, result.state.c};
}

/// The shapes are the input's, and then those of the state if it is given.
template <class Layer>
void recur(Recorder& record, const char* spelling, Layer layer, const Shapes& shapes) {
  record.layer(
      spelling, layer, shapes.size() == 3 ? "m(x[0], (x[1], x[2]))" : "m(*x)",
      [&] { return normal_in(shapes); },
      [&](Tensors x) {
        x.resize(3);
        if constexpr (std::is_invocable_v<Layer, Tensor, nn::LSTMState>) {
          return flat(layer(x[0], {x[1], x[2]}));
        } else {
          return flat(layer(x[0], x[1]));
        }
      });
}

/// The same on packed sequences, whose outputs are compared both packed and padded.
template <class Layer>
void recur_packed(Recorder& record, const char* spelling, Layer layer,
                  const std::vector<int64_t>& lengths, nn::PackPaddedOptions options,
                  const Shapes& shapes) {
  std::string listed;
  for (const int64_t length : lengths) listed += fmt::format("{}, ", length);
  const std::string call = fmt::format(
      "(lambda y, state: (y.data, rnn.pad_packed_sequence(y, {1}, 0.5, 7)[0], state))"
      "(*m(rnn.pack_padded_sequence(x[0], [{0}], {1}, {2}), {3}))",
      listed, options.batch_first ? "True" : "False", options.enforce_sorted ? "True" : "False",
      shapes.size() == 3 ? "(x[1], x[2])" : "*x[1:]");
  const auto outputs = [&](const auto& result) {
    Tensors all = flat(result.state);
    const Tensor padded = pad_packed_sequence(result.output, {options.batch_first, 0.5, 7}).padded;
    all.insert(all.begin(), {result.output.data, padded});
    return all;
  };
  record.layer(
      spelling, layer, call, [&] { return normal_in(shapes); },
      [&](Tensors x) {
        x.resize(3);
        const nn::PackedSequence packed = nn::pack_padded_sequence(x[0], lengths, options);
        if constexpr (std::is_same_v<Layer, nn::LSTM>) {
          return outputs(layer(packed, {x[1], x[2]}));
        } else {
          return outputs(layer(packed, x[1]));
        }
      });
}

void record_packed(Recorder& record) {
  const std::vector<int64_t> sorted{5, 3, 3, 1};
  const std::vector<int64_t> mixed{2, 5, 1, 2};
  recur_packed(record, "RNN(3, 4)", nn::RNN(3, 4), sorted, {}, {{6, 4, 3}});
  recur_packed(record, "RNN(3, 4, 2, bidirectional=True)",
               nn::RNN(3, 4, {.num_layers = 2, .bidirectional = true}), mixed, {false, false},
               {{5, 4, 3}, {4, 4, 4}});
  recur_packed(record, "GRU(3, 4, 2, dropout=1.0)", nn::GRU(3, 4, {.num_layers = 2, .dropout = 1}),
               {4, 4}, {}, {{4, 2, 3}});
  recur_packed(record, "GRU(3, 4, 2, True, True, 0.0, True)",
               nn::GRU(3, 4, {2, true, true, 0, true}), mixed, {true, false},
               {{4, 6, 3}, {4, 4, 4}});
  recur_packed(record, "LSTM(3, 4, bidirectional=True)", nn::LSTM(3, 4, {.bidirectional = true}),
               sorted, {true, true}, {{4, 5, 3}});
  recur_packed(record, "LSTM(3, 5, 2, True, False, 0.0, True, 2)",
               nn::LSTM(3, 5, {2, true, false, 0, true, 2}), mixed, {false, false},
               {{5, 4, 3}, {4, 4, 2}, {4, 4, 5}});
}

void record_recurrences(Recorder& record) {
  constexpr auto relu = nn::Nonlinearity::relu;
  recur(record, "RNN(3, 4)", nn::RNN(3, 4), {{5, 2, 3}});
  recur(record, "RNN(3, 4, 2, 'relu', False, True, 0.0, True)",
        nn::RNN(3, 4, {2, relu, false, true, 0, true}), {{2, 5, 3}, {4, 2, 4}});
  recur(record, "GRU(3, 4)", nn::GRU(3, 4), {{5, 2, 3}});
  recur(record, "GRU(3, 4, 2, False, True, 1.0)", nn::GRU(3, 4, {2, false, true, 1}),
        {{5, 3}, {2, 4}});
  recur(record, "GRU(3, 4, 3, batch_first=True, bidirectional=True)",
        nn::GRU(3, 4, {.num_layers = 3, .batch_first = true, .bidirectional = true}),
        {{2, 5, 3}, {6, 2, 4}});
  recur(record, "LSTM(3, 4)", nn::LSTM(3, 4), {{5, 2, 3}});
  recur(record, "LSTM(3, 4, 2, False, dropout=1.0)", nn::LSTM(3, 4, {2, false, false, 1}),
        {{5, 3}, {2, 4}, {2, 4}});
  recur(record, "LSTM(3, 5, 2, True, True, 0.0, True, 2)",
        nn::LSTM(3, 5, {2, true, true, 0, true, 2}), {{3, 4, 3}, {4, 3, 2}, {4, 3, 5}});
  recur(record, "RNNCell(3, 4)", nn::RNNCell(3, 4), {{2, 3}, {2, 4}});
  recur(record, "RNNCell(3, 4, False, 'relu')", nn::RNNCell(3, 4, {false, relu}), {3, 4});
  recur(record, "GRUCell(3, 4)", nn::GRUCell(3, 4), {{2, 3}, {2, 4}});
  recur(record, "GRUCell(3, 4, False)", nn::GRUCell(3, 4, {false}), {3});
  recur(record, "LSTMCell(3, 4)", nn::LSTMCell(3, 4), {{2, 3}, {2, 4}, {2, 4}});
  recur(record, "LSTMCell(3, 4, False)", nn::LSTMCell(3, 4, {false}), {3, 4, 4});
}

}  // namespace

void record_sequence_layers(Recorder& record) {
  record_attention(record);
  record_encoders(record);
  record_decoders(record);
  record_transformers(record);
  record_recurrences(record);
  record_packed(record);
}

}  // namespace retape::testing
