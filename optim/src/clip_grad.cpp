#include "retape/optim/clip_grad.h"

#include <cmath>

#include "gradients.h"
#include "retape/autograd/grad_mode.h"
#include "retape/core/kernel_recorder.h"

namespace retape::nn {

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       const ClipGradNormOptions& options) {
  RETAPE_CHECK(max_norm >= 0, ValueError, "clip_grad_norm_: max_norm must be at least 0, got {}",
               max_norm);
  const NoGrad off;
  const std::vector<Tensor> grads = detail::gradients_of(parameters);
  Tensor norm = detail::total_norm(grads, options.norm_type);
  RETAPE_CHECK(!options.error_if_nonfinite || std::isfinite(norm.item<double>()), ValueError,
               "clip_grad_norm_: the norm of the gradients is {}", norm.item<double>());

  const Tensor factor = norm.add(1e-6).reciprocal_().mul_(max_norm).clamp_max_(1);
  // A card multiplies by one rather than be waited for, and a recording will meet other factors.
  const bool may_skip = factor.device().is_cpu() && !detail::is_recording_kernels();
  if (may_skip && factor.item<double>() == 1) return norm;
  for (const Tensor& grad : grads) grad.mul_(factor.to(grad.device()));
  return norm;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  RETAPE_CHECK(clip_value >= 0, ValueError,
               "clip_grad_value_: clip_value must be at least 0, got {}", clip_value);
  const NoGrad off;
  const std::vector<Tensor> grads = detail::gradients_of(parameters);
  for (const Tensor& grad : grads) {
    RETAPE_CHECK(!grad.is_complex(), DTypeError, "clip_grad_value_: it is not defined for {}",
                 grad.dtype());
  }
  for (const Tensor& grad : grads) grad.clamp_(-clip_value, clip_value);
}

}  // namespace retape::nn
