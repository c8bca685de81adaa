// A recurrence in differentiable ops, from the same formulas as its kernels.

#include <algorithm>
#include <vector>

#include "recurrent/sweeps.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

using recurrence::Buffer;

/// The buffers of one step, with a tensor for each gate.
class TensorStep {
 public:
  explicit TensorStep(Sweep sweep) : cell_(sweep.cell()), gates_(gates_of(sweep.kind)) {}

  Tensor load(Buffer buffer, int gate = 0) const { return values_[buffer][gate]; }
  void store(Buffer buffer, const Tensor& value, int gate = 0) { values_[buffer][gate] = value; }
  static Tensor sigmoid(const Tensor& x) { return x.sigmoid(); }
  static Tensor relu(const Tensor& x) { return x.relu(); }

  /// These two take all gates of a buffer side by side.
  Tensor load_gates(Buffer buffer) const {
    return cat(std::vector(values_[buffer], values_[buffer] + gates_), 1);
  }
  void store_gates(Buffer buffer, const Tensor& all) {
    std::ranges::copy(all.chunk(gates_, 1), values_[buffer]);
  }

  void forward() {
    switch_cell([&]<Cell C>() { recurrence::forward<C>(*this); });
  }
  void backward() {
    switch_cell([&]<Cell C>() { recurrence::backward<C>(*this); });
  }

 private:
  using Cell = recurrence::Cell;

  template <class Body>
  void switch_cell(const Body& body) const {
    switch (cell_) {
      case Cell::tanh: return body.template operator()<Cell::tanh>();
      case Cell::relu: return body.template operator()<Cell::relu>();
      case Cell::gru: return body.template operator()<Cell::gru>();
      case Cell::lstm: return body.template operator()<Cell::lstm>();
    }
  }

  Cell cell_;
  int64_t gates_;
  Tensor values_[recurrence::buffer_count][recurrence::max_gates];
};

/// Shows each step to `visit(time, step, h)`, with the h that it hands on.
template <class Visit>
void take_steps(Sweep sweep, const CellOperands& x, const Visit& visit) {
  const std::vector<Tensor> projected = linear(x.input, x.weight_ih, x.bias_ih).unbind();
  Tensor h = x.h;
  Tensor c = x.c;
  for (int64_t turn = 0; turn < std::ssize(projected); ++turn) {
    const int64_t time = sweep.time_of(turn, std::ssize(projected));
    TensorStep step(sweep);
    step.store_gates(Buffer::gates, projected[time]);
    step.store_gates(Buffer::products, linear(h, x.weight_hh, x.bias_hh));
    step.store(Buffer::old_h, h);
    step.store(Buffer::old_c, c);
    step.forward();
    h = step.load(Buffer::new_h);
    c = step.load(Buffer::new_c);
    if (x.weight_hr.defined()) h = linear(h, x.weight_hr);
    visit(time, step, h);
  }
}

}  // namespace

CellResults composed_forward(Sweep sweep, const CellOperands& x) {
  std::vector<Tensor> outputs(x.input.size(0));
  CellResults results;
  take_steps(sweep, x, [&](int64_t time, const TensorStep& step, const Tensor& h) {
    results.h = outputs[time] = h;
    if (sweep.kind == CellKind::lstm) results.c = step.load(Buffer::new_c);
  });
  results.output = stack(outputs);
  return results;
}

StepGrads composed_backward(Sweep sweep, const CellOperands& x, const CellResults& grads) {
  const int64_t count = x.input.size(0);
  std::vector<TensorStep> steps(count, TensorStep(sweep));
  take_steps(sweep, x, [&](int64_t time, const TensorStep& step, const Tensor& /*h*/) {
    steps[time] = step;
  });

  const bool is_gru = sweep.kind == CellKind::gru;
  const bool projects = x.weight_hr.defined();
  const std::vector<Tensor> output_grads = grads.output.unbind();
  const Tensor zero = grads.h.new_zeros({});
  std::vector<Tensor> gates(count);
  std::vector<Tensor> products(count);
  std::vector<Tensor> old_h(count);
  std::vector<Tensor> h(count);
  std::vector<Tensor> unprojected(count);
  Tensor h_grad = grads.h;
  Tensor carried = is_gru ? zero : grads.c;
  for (int64_t turn = count - 1; turn >= 0; --turn) {
    const int64_t time = sweep.time_of(turn, count);
    TensorStep& step = steps[time];
    if (projects) h[time] = output_grads[time] + h_grad;
    step.store(Buffer::output_grad, projects ? h[time].mm(x.weight_hr) : output_grads[time]);
    step.store(Buffer::h_grad, projects ? zero : h_grad);
    step.store(Buffer::carried_grad, carried);
    step.backward();
    carried = step.load(Buffer::carried_grad);
    gates[time] = step.load_gates(Buffer::gate_grads);
    products[time] = is_gru ? step.load_gates(Buffer::product_grads) : gates[time];
    old_h[time] = step.load(Buffer::old_h);
    unprojected[time] = step.load(Buffer::new_h);
    if (turn > 0) h_grad = products[time].mm(x.weight_hh);
  }
  const Tensor all_gates = stack(gates);
  return {.gates = all_gates,
          .products = is_gru ? stack(products) : all_gates,
          .old_h = stack(old_h),
          .h = projects ? stack(h) : Tensor(),
          .unprojected = projects ? stack(unprojected) : Tensor(),
          .carried = carried};
}

}  // namespace retape::detail
