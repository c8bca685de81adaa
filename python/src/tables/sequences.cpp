// What the recurrent layers and retape.nn.utils.rnn are built on.

#include "retape/nn/detail/forms.h"
#include "table.h"

namespace retape::python {
namespace {

/// From the four fields of Python's PackedSequence.
nn::PackedSequence packed_in(const std::vector<MaybeTensor>& fields) {
  RETAPE_CHECK(fields.size() == 4 && fields[1].dim() == 1, ValueError,
               "a packed sequence has 4 fields, and batch_sizes of 1 dim");
  return {fields[0], fields[1].to_vector<int64_t>(), fields[2], fields[3]};
}

Tensors packed_fields(const nn::PackedSequence& packed) {
  return {packed.data, tensor(packed.batch_sizes, {.device = Device()}), packed.sorted_indices,
          packed.unsorted_indices};
}

void bind_packing(const Table& table) {
  table.function(
      "pad_sequence(sequences, batch_first, padding_value, padding_side)",
      [](const Tensors& sequences, bool batch_first, const Scalar& value, std::string_view side) {
        const int position = position_of("padding_side", side, {"right", "left"});
        return nn::pad_sequence(sequences,
                                {batch_first, value, static_cast<nn::PaddingSide>(position)});
      });
  table.function("unpad_sequence(padded_sequences, lengths, batch_first)", nn::unpad_sequence);
  table.function("pack_padded_sequence(input, lengths, batch_first, enforce_sorted)",
                 [](In x, In lengths, const nn::PackPaddedOptions& options) {
                   return packed_fields(nn::pack_padded_sequence(x, lengths, options));
                 });
  table.function("pack_sequence(sequences, enforce_sorted)",
                 [](const Tensors& sequences, bool enforce_sorted) {
                   return packed_fields(nn::pack_sequence(sequences, {enforce_sorted}));
                 });
  table.function("pad_packed_sequence(sequence, batch_first, padding_value, total_length)",
                 [](const std::vector<MaybeTensor>& fields, bool batch_first, const Scalar& value,
                    MaybeInt total_length) {
                   const auto [padded, lengths] = nn::pad_packed_sequence(
                       packed_in(fields), {batch_first, value, total_length});
                   return Tensors{padded, lengths};
                 });
  table.function("unpack_sequence(packed_sequences)", [](const std::vector<MaybeTensor>& fields) {
    return nn::unpack_sequence(packed_in(fields));
  });
}

detail::CellKind cell_kind(std::string_view mode) {
  return static_cast<detail::CellKind>(
      position_of("mode", mode, {"RNN_TANH", "RNN_RELU", "GRU", "LSTM"}));
}

/// Python lists five tensors for each cell, with None for those that it lacks.
std::vector<nn::RecurrentWeights> cells_in(const std::vector<MaybeTensor>& w) {
  RETAPE_CHECK(!w.empty() && w.size() % 5 == 0, ValueError,
               "expected 5 weights for each cell, got {}", w.size());
  std::vector<nn::RecurrentWeights> cells;
  for (size_t i = 0; i < w.size(); i += 5) {
    cells.push_back({w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4]});
  }
  return cells;
}

void bind_recurrences(const Table& table) {
  table.function(
      "make_recurrent(mode, input_size, hidden_size, bias, num_layers, dropout, bidirectional, "
      "proj_size, device, dtype) -> tuple[Tensor | None, ...]",
      [](std::string_view mode, int64_t input, int64_t hidden, bool bias, int64_t layers,
         double dropout, bool both_ways, int64_t proj_size, MaybeDevice device, MaybeDType dtype) {
        Tensors flat;
        for (const auto& w : detail::make_recurrent({cell_kind(mode), input, hidden, bias, layers,
                                                     false, dropout, both_ways, proj_size},
                                                    {dtype, device})) {
          flat.insert(flat.end(), {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, w.weight_hr});
        }
        return flat;
      });
  table.function("reset_recurrent(weights, hidden_size)",
                 [](const std::vector<MaybeTensor>& weights, int64_t hidden) {
                   for (const auto& cell : cells_in(weights)) detail::reset_recurrent(cell, hidden);
                 });
  table.function("step_cell(mode, input, h, c, weights)",
                 [](std::string_view mode, In x, const MaybeTensor& h, const MaybeTensor& c,
                    const std::vector<MaybeTensor>& weights) {
                   const auto next =
                       detail::step_cell(cell_kind(mode), x, {h, c}, cells_in(weights)[0]);
                   return Tensors{next.h, next.c};
                 });
  // The input is a list of one tensor, or the fields of a PackedSequence.
  table.function(
      "recur(mode, input, h, c, weights, num_layers, batch_first, dropout, bidirectional, "
      "training)",
      long_running([](std::string_view mode, const std::vector<MaybeTensor>& input,
                      const MaybeTensor& h, const MaybeTensor& c,
                      const std::vector<MaybeTensor>& weights, int64_t layers, bool batch_first,
                      double dropout, bool both_ways, bool training) {
        const detail::RecurrentSettings settings{.kind = cell_kind(mode),
                                                 .num_layers = layers,
                                                 .batch_first = batch_first,
                                                 .dropout = dropout,
                                                 .bidirectional = both_ways};
        const std::vector<nn::RecurrentWeights> cells = cells_in(weights);
        if (input.size() == 1) {
          const auto [output, state] = detail::recur(input[0], {h, c}, cells, settings, training);
          return Tensors{output, state.h, state.c};
        }
        const auto [output, state] =
            detail::recur(packed_in(input), {h, c}, cells, settings, training);
        return Tensors{output.data, state.h, state.c};
      }));
}

}  // namespace

void bind_sequences(const Table& table) {
  const Table forms = table.submodule("_nn");
  bind_packing(forms);
  bind_recurrences(forms);
}

}  // namespace retape::python
