// A recurrence by its kernels. They take the whole sequence in one call, unless each h is projected
// before the next step reads it.

#include "products/gemm.h"
#include "recurrent/sweeps.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/recurrence.h"

namespace retape::detail {
namespace {

namespace direct = kernels::direct;

Tensor copy_as(DType dtype, const Tensor& x) {
  return direct::copy(make_empty(x.shape(), dtype, x.device()), x);
}

/// `x` as the kernels take it, if it is present.
Tensor for_kernel(const Tensor& x) {
  return x.defined() ? direct::contiguous(direct::converted(x, widened(x.dtype()))) : x;
}

Tensor unless_empty(const Tensor& x) { return x.numel() > 0 ? x : Tensor(); }

/// A product in the weight's dtype, for which a card has faster units if it has 16 bits.
Tensor times(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return for_kernel(gemm(direct::converted(x, weight.dtype()), weight, bias));
}

/// The step at `time` alone, before its h is projected.
kernels::Sequence one_step(Sweep sweep, const Trace& trace, int64_t time) {
  return {.cell = sweep.cell(),
          .reverse = sweep.reverse,
          .gates = direct::narrow(trace.gates, 0, time, 1),
          .h = direct::narrow(trace.unprojected, 0, time, 2),
          .c = direct::narrow(trace.c, 0, time, 2)};
}

/// Of the states in a trace, those that the steps read and those that they write.
Tensor old_states(Sweep sweep, const Tensor& all) {
  return direct::narrow(all, 0, sweep.reverse ? 1 : 0, all.size(0) - 1);
}
Tensor new_states(Sweep sweep, const Tensor& all) {
  return direct::narrow(all, 0, sweep.reverse ? 0 : 1, all.size(0) - 1);
}

void forward_with_projection(Sweep sweep, const CellOperands& x, const Trace& trace) {
  const int64_t steps = x.input.size(0);
  for (int64_t turn = 0; turn < steps; ++turn) {
    const int64_t time = sweep.time_of(turn, steps);
    const Tensor old_h = direct::select(old_states(sweep, trace.h), 0, time);
    kernels::recur.on(old_h)(one_step(sweep, trace, time),
                             times(old_h, direct::transposed(x.weight_hh), x.bias_hh));
    const Tensor own_h = direct::select(new_states(sweep, trace.unprojected), 0, time);
    direct::copy(direct::select(new_states(sweep, trace.h), 0, time),
                 times(own_h, direct::transposed(x.weight_hr)));
  }
}

void backward_with_projection(Sweep sweep, const Trace& trace, const Tensor& weight_hh,
                              const Tensor& weight_hr, const CellResults& grads,
                              const StepGrads& found) {
  const int64_t steps = trace.gates.size(0);
  const Tensor zeros = direct::fill(make_like(found.carried, found.carried.dtype()), 0);
  Tensor from_later = grads.h;
  for (int64_t turn = steps - 1; turn >= 0; --turn) {
    const int64_t time = sweep.time_of(turn, steps);
    const Tensor h_grad = direct::map<pointwise::Add>(
        direct::select(found.h, 0, time), direct::select(grads.output, 0, time), from_later);
    const Tensor gates = direct::narrow(found.gates, 0, time, 1);
    const Tensor own_grad =
        direct::view(times(h_grad, weight_hr), {1, zeros.size(0), zeros.size(1)});
    kernels::recur_backward.on(gates)({gates, gates, own_grad, zeros, found.carried},
                                      one_step(sweep, trace, time));
    if (turn > 0) from_later = times(direct::select(gates, 0, 0), weight_hh);
  }
}

}  // namespace

Trace fused_forward(Sweep sweep, const CellOperands& x, CellResults& results) {
  const int64_t steps = x.input.size(0);
  const int64_t batch = x.input.size(1);
  const int64_t width = x.weight_hh.size(0);
  const int64_t hidden = width / gates_of(sweep.kind);
  const bool has_gates = width > hidden;
  const bool projects = x.weight_hr.defined();
  const auto states = [&](bool needed, int64_t size, const Tensor& first) {
    Tensor all = make_empty({needed ? steps + 1 : 0, batch, size}, widened(x.input.dtype()),
                            x.input.device());
    if (!needed) return all;
    const Tensor start = direct::select(all, 0, sweep.reverse ? steps : 0);
    first.defined() ? direct::copy(start, first) : direct::fill(start, 0);
    return all;
  };
  const Tensor projected = times(x.input.flatten(0, 1), direct::transposed(x.weight_ih), x.bias_ih);
  Trace trace{.gates = direct::view(projected, {steps, batch, width}),
              .h = states(true, x.h.size(1), x.h),
              .c = states(has_gates, hidden, x.c),
              .unprojected = states(projects, hidden, {})};

  if (batch > 0 && projects) {
    forward_with_projection(sweep, x, trace);
  } else if (batch > 0) {
    kernels::recur.on(x.input)(
        {sweep.cell(), sweep.reverse, trace.gates, trace.h, unless_empty(trace.c),
         steps > 1 ? for_kernel(x.weight_hh) : Tensor(),
         steps > 1 ? for_kernel(x.bias_hh) : Tensor()},
        times(x.h, direct::transposed(x.weight_hh), x.bias_hh));
  }

  const int64_t last = sweep.reverse ? 0 : steps;
  results = {copy_as(x.h.dtype(), new_states(sweep, trace.h)),
             copy_as(x.h.dtype(), direct::select(trace.h, 0, last)),
             x.c.defined() ? copy_as(x.c.dtype(), direct::select(trace.c, 0, last)) : Tensor()};
  if (!has_gates) trace.gates = states(false, width, {});
  return trace;
}

StepGrads fused_backward(Sweep sweep, const Trace& trace, const Tensor& weight_hh,
                         const Tensor& weight_hr, const CellResults& grads) {
  const DType dtype = trace.h.dtype();
  const Device device = trace.h.device();
  const int64_t steps = grads.output.size(0);
  const int64_t batch = grads.output.size(1);
  StepGrads found{.gates = make_empty({steps, batch, weight_hh.size(0)}, dtype, device),
                  .old_h = old_states(sweep, trace.h)};
  found.products = found.gates;
  if (sweep.kind == CellKind::gru) {
    found.products = make_like(found.gates, dtype);
    found.carried = direct::fill(make_empty(grads.h.shape(), dtype, device), 0);
  } else if (sweep.kind == CellKind::lstm) {
    found.carried = copy_as(dtype, grads.c);
  }

  if (weight_hr.defined()) {
    found.h = make_empty(grads.output.shape(), dtype, device);
    found.unprojected = new_states(sweep, trace.unprojected);
    if (batch > 0) backward_with_projection(sweep, trace, weight_hh, weight_hr, grads, found);
  } else if (batch > 0) {
    kernels::recur_backward.on(trace.h)(
        {found.gates, found.products, for_kernel(grads.output), copy_as(dtype, grads.h),
         found.carried},
        {sweep.cell(), sweep.reverse, unless_empty(trace.gates), trace.h, unless_empty(trace.c),
         steps > 1 ? for_kernel(weight_hh) : Tensor()});
  }
  return found;
}

}  // namespace retape::detail
