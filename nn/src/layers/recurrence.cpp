// What the recurrent layers and their cells compute.

#include "recurrence.h"

#include "retape/nn/detail/forms.h"
#include "retape/ops/network.h"
#include "retape/ops/shaping.h"

namespace retape {
namespace {

using detail::CellKind;
using nn::LSTMState;
using nn::RecurrentWeights;

/// One cell's weights, made ready for many steps.
class Stepper {
 public:
  Stepper(CellKind kind, const RecurrentWeights& weights)
      : kind_(kind), weights_(weights), hidden_to_gates_(weights.weight_hh.t()) {
    RETAPE_CHECK(hidden_to_gates_.numel() > 0 && hidden_to_gates_.size(1) % gates_of(kind) == 0,
                 ShapeError, "{}: expected a weight_hh with rows for {} gates, got shape {}",
                 name_of(kind), gates_of(kind), weights.weight_hh.shape());
  }

  /// The part of the gates that does not depend on the state, for any number of steps at once.
  Tensor project(const Tensor& input) const {
    // A GRU's reset gate scales bias_hh, so that one cannot be added ahead.
    const bool both = kind_ != CellKind::gru && weights_.bias_hh.defined();
    return linear(input, weights_.weight_ih,
                  both ? weights_.bias_ih.add(weights_.bias_hh) : weights_.bias_ih);
  }

  LSTMState step(const Tensor& projected, const LSTMState& state) const {
    if (kind_ == CellKind::gru) return {gru(projected, state.h)};
    const Tensor gates = projected.addmm(state.h, hidden_to_gates_);
    if (kind_ == CellKind::lstm) return lstm(gates, state.c);
    return {kind_ == CellKind::tanh ? gates.tanh() : gates.relu()};
  }

 private:
  Tensor gru(const Tensor& projected, const Tensor& h) const {
    const Shape sizes{2 * h.size(1), h.size(1)};
    const auto from_input = projected.split(sizes, 1);
    const auto from_state = linear(h, weights_.weight_hh, weights_.bias_hh).split(sizes, 1);
    const auto gates = from_input[0].add(from_state[0]).sigmoid().chunk(2, 1);
    const Tensor fresh = from_input[1].addcmul(gates[0], from_state[1]).tanh();
    return fresh.addcmul(gates[1], h.sub(fresh));
  }

  LSTMState lstm(const Tensor& stacked, const Tensor& old_c) const {
    const auto gates = stacked.chunk(4, 1);
    Tensor c = gates[1].sigmoid().mul(old_c).addcmul(gates[0].sigmoid(), gates[2].tanh());
    const Tensor h = gates[3].sigmoid().mul(c.tanh());
    return {weights_.weight_hr.defined() ? linear(h, weights_.weight_hr) : h, std::move(c)};
  }

  CellKind kind_;
  const RecurrentWeights& weights_;
  Tensor hidden_to_gates_;
};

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

/// One direction of one layer, over the steps in dim `time`. It leaves the last state in `state`.
Tensor sweep(const Stepper& cell, const Tensor& input, int64_t time, bool reverse,
             LSTMState& state) {
  const std::vector<Tensor> projected = cell.project(input).unbind(time);
  std::vector<Tensor> outputs(projected.size());
  for (size_t i = 0; i < projected.size(); ++i) {
    const size_t step = reverse ? projected.size() - 1 - i : i;
    state = cell.step(projected[step], state);
    outputs[step] = state.h;
  }
  return stack(outputs, time);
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
  const Stepper cell(kind, weights);
  const LSTMState next = cell.step(cell.project(batched ? input : input.unsqueeze(0)), first);
  return batched ? next : without_batch(next);
}

nn::LSTMResult detail::recur(const Tensor& input, const LSTMState& state,
                             const std::vector<RecurrentWeights>& weights,
                             const RecurrentSettings& settings, bool training) {
  const char* layer = name_of(settings.kind);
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
    LSTMState current{hs[cell], cs[cell]};
    Tensor output = sweep(Stepper(settings.kind, weights[cell]), x, time, reverse, current);
    hs[cell] = current.h;
    cs[cell] = current.c;
    return output;
  };
  Tensor x = batched ? input : input.unsqueeze(1);
  for (int64_t cell = 0; cell < cells; cell += directions) {
    if (cell > 0) x = dropout(x, {.p = settings.dropout, .training = training});
    const Tensor forward = run(cell, x, false);
    x = settings.bidirectional ? cat({forward, run(cell + 1, x, true)}, 2) : forward;
  }
  const LSTMState last{stack(hs), has_c ? stack(cs) : Tensor()};
  if (batched) return {x, last};
  return {x.squeeze(1), without_batch(last)};
}

}  // namespace retape
