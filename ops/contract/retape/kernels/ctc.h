#pragma once

#include <cstdint>

#include "retape/core/kernel_table.h"
#include "retape/ctc/lattice.h"

namespace retape::kernels {

/// The inputs that ctc::Batch describes, all contiguous. `log_probs` is float32 or float64 and has
/// at least one sample, and the others are int64. A kernel stays within them whatever they hold.
struct CtcInputs {
  Tensor log_probs;
  Tensor labels;
  Tensor starts;
  Tensor input_lengths;
  Tensor target_lengths;
  int64_t blank;
};

inline void visit_tensors(const CtcInputs& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.log_probs, t.labels, t.starts, t.input_lengths, t.target_lengths);
}

/// The addresses of a kernel's arguments. Only the backward has the last three.
inline ctc::Batch ctc_batch(const CtcInputs& inputs, const Tensor& losses, const Tensor& alphas,
                            const Tensor& betas = {}, const Tensor& grad = {},
                            const Tensor& log_probs_grad = {}) {
  const auto at = [](const Tensor& x) { return x.defined() ? x.data_ptr() : nullptr; };
  const auto counts = [&](const Tensor& x) { return static_cast<const ctc::Count*>(at(x)); };
  const auto doubles = [&](const Tensor& x) { return static_cast<double*>(at(x)); };
  const Shape& shape = inputs.log_probs.shape();
  return {at(inputs.log_probs),
          counts(inputs.labels),
          counts(inputs.starts),
          counts(inputs.input_lengths),
          counts(inputs.target_lengths),
          shape[0],
          shape[1],
          shape[2],
          inputs.labels.numel(),
          inputs.blank,
          doubles(alphas),
          doubles(betas),
          doubles(losses),
          doubles(grad),
          at(log_probs_grad)};
}

/// Runs ctc::Lattice::forward for each sample. `losses` and `alphas` are float64.
RETAPE_KERNEL(ctc_forward, void(Out<> losses, InOut<> alphas, const CtcInputs& inputs));

/// Likewise the backward. `betas` is only room to work in.
RETAPE_KERNEL(ctc_backward,
              void(InOut<> log_probs_grad, InOut<> betas, const Tensor& grad, const Tensor& losses,
                   const Tensor& alphas, const CtcInputs& inputs));

}  // namespace retape::kernels
