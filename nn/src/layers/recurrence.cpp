// What the recurrent layers and their cells compute.

#include "retape/ops/recurrence.h"

#include <algorithm>

#include "packing.h"
#include "retape/nn/detail/forms.h"
#include "retape/ops/network.h"
#include "retape/ops/shaping.h"

namespace retape {
namespace {

using detail::CellKind;
using nn::LSTMState;
using nn::RecurrentWeights;

/// `state`, or zeros for it, with a batch dim before the last. `leading` are the dims that the
/// caller's state has before its last.
LSTMState first_state(std::string_view layer, CellKind kind, const LSTMState& state,
                      const Tensor& input, const Shape& leading, bool batched,
                      const RecurrentWeights& weights) {
  const auto checked = [&](const char* name, const Tensor& given, int64_t size) {
    Shape shape = leading;
    shape.push_back(size);
    RETAPE_CHECK(!given.defined() || given.shape() == shape, ShapeError,
                 "{}: expected {} of shape {} for an input of shape {}, got {}", layer, name, shape,
                 input.shape(), given.shape());
    const Tensor values = given.defined() ? given : input.new_zeros(shape);
    return batched ? values : values.unsqueeze(-2);
  };
  RETAPE_CHECK(input.size(-1) == weights.weight_ih.size(1), ShapeError,
               "{}: expected an input with {} features, got shape {}", layer,
               weights.weight_ih.size(1), input.shape());
  return {checked("h", state.h, weights.weight_hh.size(1)),
          kind == CellKind::lstm ? checked("c", state.c, weights.weight_hh.size(0) / 4) : Tensor()};
}

/// Puts h, and c if there is one, through a function.
LSTMState changed_state(const LSTMState& state, FunctionRef<Tensor(const Tensor&)> change) {
  return {change(state.h), state.c.defined() ? change(state.c) : Tensor()};
}

LSTMState without_batch(const LSTMState& state) {
  return changed_state(state, [](const Tensor& x) { return x.squeeze(-2); });
}

/// The states of the sequences from `first` up to `last`.
LSTMState part_of_state(const LSTMState& state, int64_t first, int64_t last) {
  return changed_state(state, [&](const Tensor& x) { return x.narrow(0, first, last - first); });
}

LSTMState joined_states(const std::vector<LSTMState>& states,
                        Tensor (*join)(const std::vector<Tensor>&, int64_t)) {
  std::vector<Tensor> hs;
  std::vector<Tensor> cs;
  for (const auto& [h, c] : states) {
    hs.push_back(h);
    cs.push_back(c);
  }
  return {join(hs, 0), cs[0].defined() ? join(cs, 0) : Tensor()};
}

/// One direction of one layer, over the steps in dim 0.
detail::CellResults sweep(CellKind kind, const Tensor& input, const LSTMState& state,
                          const RecurrentWeights& w, bool reverse) {
  return detail::run_cell(
      kind, {input, state.h, state.c, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, w.weight_hr},
      reverse);
}

/// The same over packed data. Each stretch of steps with one batch size is one sweep. Between them,
/// sequences leave the batch as they end, or in reverse join it with their first state.
detail::CellResults sweep_packed(CellKind kind, const Tensor& data,
                                 const std::vector<int64_t>& batch_sizes, const LSTMState& first,
                                 const RecurrentWeights& w, bool reverse) {
  Shape rows;
  Shape batches;
  for (const int64_t batch : batch_sizes) {
    if (batches.empty() || batches.back() != batch) {
      batches.push_back(batch);
      rows.push_back(0);
    }
    rows.back() += batch;
  }
  std::vector<Tensor> stretches = data.split(rows);
  std::vector<LSTMState> ended;
  LSTMState state = reverse ? part_of_state(first, 0, batches.back()) : first;
  for (int64_t turn = 0; turn < batches.size(); ++turn) {
    const int64_t i = reverse ? batches.size() - 1 - turn : turn;
    const int64_t batch = batches[i];
    const int64_t before = state.h.size(0);
    if (batch > before) state = joined_states({state, part_of_state(first, before, batch)}, cat);
    if (batch < before) {
      ended.push_back(part_of_state(state, batch, before));
      state = part_of_state(state, 0, batch);
    }
    const auto [output, h, c] =
        sweep(kind, stretches[i].unflatten(0, {rows[i] / batch, batch}), state, w, reverse);
    stretches[i] = output.flatten(0, 1);
    state = {h, c};
  }
  ended.push_back(state);
  std::ranges::reverse(ended);
  const auto [h, c] = joined_states(ended, cat);
  return {cat(stretches), h, c};
}

using LayerSweep = FunctionRef<detail::CellResults(const Tensor&, const LSTMState&,
                                                   const RecurrentWeights&, bool)>;

int64_t count_cells(const std::vector<RecurrentWeights>& weights,
                    const detail::RecurrentSettings& settings) {
  const int64_t directions = settings.bidirectional ? 2 : 1;
  const int64_t cells = std::ssize(weights);
  RETAPE_CHECK(cells > 0 && cells == settings.num_layers * directions, ValueError,
               "{}: expected weights for {} layers in {} directions, got {} sets",
               layer_name(settings.kind), settings.num_layers, directions, cells);
  return cells;
}

/// Takes an input whose steps lie along dim `time` through all layers. `run` is one direction of
/// one.
nn::LSTMResult through_layers(Tensor x, int64_t time, const LSTMState& first,
                              const std::vector<RecurrentWeights>& weights,
                              const detail::RecurrentSettings& settings, bool training,
                              LayerSweep run) {
  std::vector<LSTMState> last;
  const auto run_next = [&](const Tensor& steps, bool reverse) {
    const int64_t cell = std::ssize(last);
    const LSTMState own = changed_state(first, [&](const Tensor& s) { return s.select(0, cell); });
    const auto [output, h, c] = run(steps, own, weights[cell], reverse);
    last.push_back({h, c});
    return output;
  };
  // Cells take the steps first, and the rest of the layer keeps the caller's order of dims.
  const auto swapped = [&](const Tensor& y) { return time == 0 ? y : y.transpose(0, 1); };
  while (last.size() < weights.size()) {
    if (!last.empty()) x = dropout(x, {.p = settings.dropout, .training = training});
    const Tensor steps = swapped(x).contiguous();
    const Tensor forward = run_next(steps, false);
    x = swapped(settings.bidirectional ? cat({forward, run_next(steps, true)}, -1) : forward);
  }
  return {x.contiguous(), joined_states(last, stack)};
}

LSTMState take_step(CellKind kind, const Tensor& input, const LSTMState& state,
                    const RecurrentWeights& w) {
  if (detail::gates_of(kind) > 1) {
    const auto [output, h, c] = sweep(kind, input.unsqueeze(0), state, w, false);
    return {h, c};
  }
  // A step without gates has too few ops to gain from fusing them.
  const Tensor sum =
      linear(input, w.weight_ih, w.bias_ih).add(linear(state.h, w.weight_hh, w.bias_hh));
  return {kind == CellKind::tanh ? sum.tanh() : sum.relu()};
}

}  // namespace

LSTMState detail::step_cell(CellKind kind, const Tensor& input, const LSTMState& state,
                            const RecurrentWeights& weights) {
  const char* layer = kind == CellKind::lstm  ? "LSTMCell"
                      : kind == CellKind::gru ? "GRUCell"
                                              : "RNNCell";
  const bool batched = input.dim() == 2;
  RETAPE_CHECK(batched || input.dim() == 1, ShapeError,
               "{}: expected an input of 1 or 2 dims, got shape {}", layer, input.shape());
  const LSTMState first = first_state(layer, kind, state, input,
                                      input.shape().sublist(0, input.dim() - 1), batched, weights);
  const LSTMState next = take_step(kind, batched ? input : input.unsqueeze(0), first, weights);
  return batched ? next : without_batch(next);
}

nn::LSTMResult detail::recur(const Tensor& input, const LSTMState& state,
                             const std::vector<RecurrentWeights>& weights,
                             const RecurrentSettings& settings, bool training) {
  const char* layer = layer_name(settings.kind);
  const bool batched = input.dim() == 3;
  const int64_t time = batched && settings.batch_first ? 1 : 0;
  RETAPE_CHECK((batched || input.dim() == 2) && input.size(time) > 0, ShapeError,
               "{}: expected an input of 2 or 3 dims with at least one step, got shape {}", layer,
               input.shape());
  const int64_t cells = count_cells(weights, settings);
  const Shape leading = batched ? Shape{cells, input.size(1 - time)} : Shape{cells};
  const LSTMState first =
      first_state(layer, settings.kind, state, input, leading, batched, weights[0]);
  const auto [output, last] =
      through_layers(batched ? input : input.unsqueeze(1), time, first, weights, settings, training,
                     [&](const Tensor& x, const LSTMState& own, const RecurrentWeights& w,
                         bool reverse) { return sweep(settings.kind, x, own, w, reverse); });
  if (batched) return {output, last};
  return {output.squeeze(1), without_batch(last)};
}

nn::PackedLSTMResult detail::recur(const nn::PackedSequence& input, const LSTMState& state,
                                   const std::vector<RecurrentWeights>& weights,
                                   const RecurrentSettings& settings, bool training) {
  const char* layer = layer_name(settings.kind);
  check_packed(layer, input);
  RETAPE_CHECK(input.data.dim() == 2, ShapeError,
               "{}: expected packed data of 2 dims, got shape {}", layer, input.data.shape());
  const auto in_order = [](const LSTMState& given, const Tensor& order) {
    if (!order.defined()) return given;
    return changed_state(given, [&](const Tensor& x) { return x.index_select(1, order); });
  };
  const Shape leading{count_cells(weights, settings), input.batch_sizes[0]};
  const LSTMState first =
      first_state(layer, settings.kind, state, input.data, leading, true, weights[0]);
  const auto [output, last] = through_layers(
      input.data, 0, in_order(first, input.sorted_indices), weights, settings, training,
      [&](const Tensor& x, const LSTMState& own, const RecurrentWeights& w, bool reverse) {
        return sweep_packed(settings.kind, x, input.batch_sizes, own, w, reverse);
      });
  return {{output, input.batch_sizes, input.sorted_indices, input.unsorted_indices},
          in_order(last, input.unsorted_indices)};
}

}  // namespace retape
