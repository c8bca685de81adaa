#include "retape/kernels/ctc.h"

#include <cmath>

#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

/// A thread has its samples to itself.
struct CtcThread {
  static void for_each(ctc::Count count, const auto& body) {
    for (ctc::Count i = 0; i < count; ++i) body(i);
  }
  static double exp(double x) { return std::exp(x); }
  static double log1p(double x) { return std::log1p(x); }
  static double infinity() { return HUGE_VAL; }
};

void run_lattices(const ctc::Batch& batch, DType dtype, bool is_forward) {
  constexpr int64_t state_cost = 32;
  const int64_t states = batch.steps * (2 * batch.label_count / batch.samples + 1);
  parallel_for(batch.samples, grain_for(states * state_cost), [&](int64_t begin, int64_t end) {
    switch_float(dtype, [&]<class T>() {
      for (int64_t sample = begin; sample < end; ++sample) {
        const ctc::Lattice<T, CtcThread> lattice(batch, sample);
        is_forward ? lattice.forward() : lattice.backward();
      }
    });
  });
}

void ctc_forward(const Tensor& losses, const Tensor& alphas, const kernels::CtcInputs& inputs) {
  run_lattices(kernels::ctc_batch(inputs, losses, alphas), inputs.log_probs.dtype(), true);
}

void ctc_backward(const Tensor& log_probs_grad, const Tensor& betas, const Tensor& grad,
                  const Tensor& losses, const Tensor& alphas, const kernels::CtcInputs& inputs) {
  run_lattices(kernels::ctc_batch(inputs, losses, alphas, betas, grad, log_probs_grad),
               inputs.log_probs.dtype(), false);
}

}  // namespace

void install_ctc() {
  kernels::ctc_forward.set(DeviceType::cpu, ctc_forward);
  kernels::ctc_backward.set(DeviceType::cpu, ctc_backward);
}

}  // namespace retape::cpu_backend
