#include "retape/ops/recurrence.h"

#include <optional>

#include "autocast_state.h"
#include "families.h"
#include "recurrent/sweeps.h"
#include "reduction/fold.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/make.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

void check_cell_shapes(CellKind kind, const CellOperands& x) {
  const char* layer = layer_name(kind);
  const bool is_lstm = kind == CellKind::lstm;
  RETAPE_CHECK(x.input.dim() == 3 && x.input.size(0) > 0, ShapeError,
               "{}: expected an input of 3 dims with at least one step, got shape {}", layer,
               x.input.shape());
  RETAPE_CHECK(x.weight_hh.dim() == 2 && x.weight_hh.numel() > 0 &&
                   x.weight_hh.size(0) % gates_of(kind) == 0,
               ShapeError, "{}: expected a weight_hh with rows for {} gates, got shape {}", layer,
               gates_of(kind), x.weight_hh.shape());
  RETAPE_CHECK(x.c.defined() == is_lstm && (is_lstm || !x.weight_hr.defined()), ValueError,
               "{}: an LSTM needs a c, and no other cell takes a c or a weight_hr", layer);
  const auto expect = [&](const char* name, const Tensor& given, const Shape& shape) {
    RETAPE_CHECK(!given.defined() || given.shape() == shape, ShapeError,
                 "{}: expected {} of shape {}, got {}", layer, name, shape, given.shape());
  };
  const int64_t width = x.weight_hh.size(0);
  const int64_t hidden = width / gates_of(kind);
  const int64_t h_size = x.weight_hr.defined() ? x.weight_hh.size(1) : hidden;
  expect("weight_ih", x.weight_ih, {width, x.input.size(2)});
  expect("weight_hh", x.weight_hh, {width, h_size});
  expect("bias_ih", x.bias_ih, width);
  expect("bias_hh", x.bias_hh, width);
  expect("weight_hr", x.weight_hr, {h_size, hidden});
  expect("h", x.h, {x.input.size(1), h_size});
  expect("c", x.c, {x.input.size(1), hidden});
}

/// The state may be float32 beside 16-bit weights, as it is under autocast.
void check_cell_dtypes(CellKind kind, const CellOperands& x) {
  const DType dtype = x.input.dtype();
  RETAPE_CHECK(x.input.is_floating_point(), DTypeError,
               "{}: expected a floating-point input, got {}", layer_name(kind), dtype);
  for (const Tensor* other :
       {&x.h, &x.c, &x.weight_ih, &x.weight_hh, &x.bias_ih, &x.bias_hh, &x.weight_hr}) {
    const bool is_state = other == &x.h || other == &x.c;
    RETAPE_CHECK(!other->defined() || other->dtype() == dtype ||
                     (is_state && other->dtype() == widened(dtype)),
                 DTypeError, "{}: the input is {} and {} is {}; convert one of them with to()",
                 layer_name(kind), dtype, is_state ? "the state" : "a parameter", other->dtype());
  }
}

/// Its results are the output, the last h, the last c (empty without one), and a Trace.
struct Recurrence {
  static constexpr const char* name = "recurrence";
  enum Input : uint8_t { input, h, c, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr, inputs };
  static constexpr unsigned optional_inputs =
      1U << c | 1U << bias_ih | 1U << bias_hh | 1U << weight_hr;
  static constexpr int statistics = 4;
  Sweep sweep;

  template <class Get>
  static CellOperands operands(const Get& get) {
    return {get(input),     get(h),       get(c),       get(weight_ih),
            get(weight_hh), get(bias_ih), get(bias_hh), get(weight_hr)};
  }

  TensorList forward(Inputs given) const {
    RETAPE_CHECK(given.size() == inputs, ValueError, "{}: expected 8 inputs, got {}", name,
                 given.size());
    const CellOperands x = operands([&](Input i) { return given[i]; });
    check_cell_shapes(sweep.kind, x);
    check_cell_dtypes(sweep.kind, x);
    CellResults last;
    const Trace trace = fused_forward(sweep, x, last);
    if (!last.c.defined()) last.c = make_empty(0, x.h.dtype(), x.h.device());
    return {last.output, last.h, last.c, trace.gates, trace.h, trace.c, trace.unprojected};
  }

  static void save(Saver& saver) {
    for (int i = 0; i < inputs; ++i) saver.input(i);
    for (int i = 0; i < statistics; ++i) saver.output(3 + i);
  }

  StepGrads through_steps(const Context& context) const {
    const CellResults grads{widen(context.grad(0)), widen(context.grad(1)),
                            sweep.kind == CellKind::lstm ? widen(context.grad(2)) : Tensor()};
    if (context.recording()) {
      const auto wide_input = [&](Input i) {
        return context.input(i).defined() ? widen(context.input(i)) : Tensor();
      };
      return composed_backward(sweep, operands(wide_input), grads);
    }
    // A hook on saved tensors may give them back in another layout.
    const auto saved = [&](int64_t i) { return context.output(3 + i).contiguous(); };
    return fused_backward(sweep, {saved(0), saved(1), saved(2), saved(3)}, context.input(weight_hh),
                          context.input(weight_hr), grads);
  }

  TensorList backward(const Context& context) const {
    const StepGrads found = through_steps(context);
    const bool is_gru = sweep.kind == CellKind::gru;
    const DType dtype = context.input(weight_hh).dtype();
    const auto rows = [&](const Tensor& x) { return x.flatten(0, 1).to(dtype); };
    const Tensor gates = rows(found.gates);
    const Tensor products = is_gru ? rows(found.products) : gates;

    TensorList grads;
    grads.resize(inputs);
    if (context.wants(bias_ih)) grads[bias_ih] = found.gates.sum({0, 1});
    if (context.wants(bias_hh)) {
      const bool is_known = !is_gru && context.wants(bias_ih);
      grads[bias_hh] = is_known ? grads[bias_ih] : found.products.sum({0, 1});
    }
    if (context.wants(weight_hh)) grads[weight_hh] = products.t().mm(rows(found.old_h));
    if (context.wants(weight_ih)) grads[weight_ih] = gates.t().mm(rows(context.input(input)));
    if (context.wants(weight_hr)) grads[weight_hr] = rows(found.h).t().mm(rows(found.unprojected));
    if (context.wants(input)) {
      grads[input] = gates.mm(context.input(weight_ih)).view(context.shape(input));
    }
    if (context.wants(h)) {
      const Tensor first = found.products.select(0, sweep.reverse ? -1 : 0);
      grads[h] = first.to(dtype).mm(context.input(weight_hh));
      if (is_gru) grads[h] = grads[h] + found.carried;
    }
    if (context.wants(c)) grads[c] = found.carried;
    return grads;
  }
  void attributes(AttributeVisitor& a) const {
    a("kind", sweep.kind);
    a("reverse", sweep.reverse);
  }
};

/// The op's results from other ops, which have tangent rules and batching rules.
CellResults step_by_step(Sweep sweep, const CellOperands& x) {
  check_cell_shapes(sweep.kind, x);
  check_cell_dtypes(sweep.kind, x);
  const Autocast as_cast(x.input.device(), {.enabled = false});
  CellOperands wide = x;
  for (Tensor* operand : {&wide.input, &wide.h, &wide.c, &wide.weight_ih, &wide.weight_hh,
                          &wide.bias_ih, &wide.bias_hh, &wide.weight_hr}) {
    if (operand->defined()) *operand = widen(*operand);
  }
  const auto [output, h, c] = composed_forward(sweep, wide);
  return {output.to(x.h.dtype()), h.to(x.h.dtype()), c.defined() ? c.to(x.c.dtype()) : c};
}

/// No AutocastRule fits, since the state of a gated cell must keep its digits from step to step.
CellOperands under_autocast(CellKind kind, CellOperands x, DType narrow) {
  const auto cast = [](Tensor& operand, DType dtype) {
    if (operand.defined() && operand.is_floating_point() && operand.dtype() != float64) {
      operand = operand.to(dtype);
    }
  };
  for (Tensor* factor :
       {&x.input, &x.weight_ih, &x.weight_hh, &x.bias_ih, &x.bias_hh, &x.weight_hr}) {
    cast(*factor, narrow);
  }
  const bool is_narrow = gates_of(kind) == 1 || (x.c.defined() ? x.c : x.h).dtype() == narrow;
  for (Tensor* state : {&x.h, &x.c}) cast(*state, is_narrow ? narrow : float32);
  return x;
}

}  // namespace

const char* layer_name(CellKind kind) {
  return kind == CellKind::lstm ? "LSTM" : kind == CellKind::gru ? "GRU" : "RNN";
}

int64_t gates_of(CellKind kind) { return recurrence::gate_counts[static_cast<int>(kind)]; }

CellResults run_cell(CellKind kind, const CellOperands& operands, bool reverse) {
  const Sweep sweep{kind, reverse};
  if (operands.input.is_complex()) {
    check_cell_shapes(kind, operands);
    return composed_forward(sweep, operands);
  }
  const std::optional<DType> narrow = autocast_in_effect(operands.input.device().type());
  const CellOperands& x = narrow ? under_autocast(kind, operands, *narrow) : operands;
  if (thread_state.transforms.has_levels()) return step_by_step(sweep, x);
  const TensorList results = call_all(
      Recurrence{sweep},
      InputList(x.input, x.h, x.c, x.weight_ih, x.weight_hh, x.bias_ih, x.bias_hh, x.weight_hr));
  return {results[0], results[1], kind == CellKind::lstm ? results[2] : Tensor()};
}

void register_recurrence_ops() { OpFamily("layers").add<Recurrence>(); }

}  // namespace retape::detail
