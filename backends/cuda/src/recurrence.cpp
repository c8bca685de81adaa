// Each step of a recurrence, forward or back, is one product and one launch for its cells.

#include "retape/kernels/recurrence.h"

#include "launch.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/products.h"

namespace retape::cuda_backend {
namespace {

void launch_cells(const kernels::Sequence& sequence, bool is_forward,
                  const recurrence::Step& step) {
  const OnDevice on(sequence.h);
  launch_over(on, {"recurrence.h", "RecurrentStep", sequence.h.dtype(), sequence.cell, is_forward},
              step.batch * step.hidden, step);
}

void recur(const kernels::Sequence& sequence, const Tensor& products) {
  for (int64_t turn = 0; turn < sequence.steps(); ++turn) {
    const int64_t time = sequence.time_of(turn);
    if (turn > 0) {
      const Tensor h = kernels::direct::select(sequence.h, 0, sequence.reverse ? time + 1 : time);
      kernels::gemm.on(h)(products, h, kernels::direct::transposed(sequence.weight), sequence.bias);
    }
    launch_cells(sequence, true, kernels::step_at(time, sequence, products));
  }
}

void recur_backward(const kernels::SequenceGrads& grads, const kernels::Sequence& sequence) {
  for (int64_t turn = sequence.steps() - 1; turn >= 0; --turn) {
    const int64_t time = sequence.time_of(turn);
    launch_cells(sequence, false, kernels::step_at(time, sequence, {}, grads));
    if (turn > 0) {
      const Tensor products = kernels::direct::select(grads.products, 0, time);
      kernels::gemm.on(products)(grads.h, products, sequence.weight, {});
    }
  }
}

}  // namespace

void install_recurrence() {
  kernels::recur.set(DeviceType::cuda, recur);
  kernels::recur_backward.set(DeviceType::cuda, recur_backward);
}

}  // namespace retape::cuda_backend
