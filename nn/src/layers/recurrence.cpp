// What the recurrent layers and their cells compute.

#include "retape/ops/recurrence.h"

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

LSTMState without_batch(const LSTMState& state) {
  return {state.h.squeeze(-2), state.c.defined() ? state.c.squeeze(-2) : Tensor()};
}

/// One direction of one layer, over the steps in dim 0.
detail::CellResults sweep(CellKind kind, const Tensor& input, const LSTMState& state,
                          const RecurrentWeights& w, bool reverse) {
  return detail::run_cell(
      kind, {input, state.h, state.c, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, w.weight_hr},
      reverse);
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
  const int64_t directions = settings.bidirectional ? 2 : 1;
  const int64_t cells = std::ssize(weights);
  RETAPE_CHECK(cells > 0 && cells == settings.num_layers * directions, ValueError,
               "{}: expected weights for {} layers in {} directions, got {} sets", layer,
               settings.num_layers, directions, cells);
  const Shape leading = batched ? Shape{cells, input.size(1 - time)} : Shape{cells};
  const LSTMState first =
      first_state(layer, settings.kind, state, input, leading, batched, weights[0]);

  const bool has_c = first.c.defined();
  std::vector<Tensor> hs = first.h.unbind();
  std::vector<Tensor> cs = has_c ? first.c.unbind() : std::vector<Tensor>(cells);
  const auto run = [&](int64_t cell, const Tensor& x, bool reverse) {
    const auto [output, h, c] =
        sweep(settings.kind, x, {hs[cell], cs[cell]}, weights[cell], reverse);
    hs[cell] = h;
    cs[cell] = c;
    return output;
  };
  // Cells take the steps first, and the rest of the layer keeps the caller's order of dims.
  const auto swapped = [&](const Tensor& x) { return time == 0 ? x : x.transpose(0, 1); };
  Tensor x = batched ? input : input.unsqueeze(1);
  for (int64_t cell = 0; cell < cells; cell += directions) {
    if (cell > 0) x = dropout(x, {.p = settings.dropout, .training = training});
    const Tensor steps = swapped(x).contiguous();
    const Tensor forward = run(cell, steps, false);
    x = swapped(settings.bidirectional ? cat({forward, run(cell + 1, steps, true)}, 2) : forward);
  }
  x = x.contiguous();
  const LSTMState last{stack(hs), has_c ? stack(cs) : Tensor()};
  if (batched) return {x, last};
  return {x.squeeze(1), without_batch(last)};
}

}  // namespace retape
