#include "retape/optim/clip_grad.h"

#include <cmath>
#include <optional>

#include "gradients.h"
#include "retape/autograd/grad_mode.h"
#include "retape/core/kernel_recorder.h"
#include "retape/ops/operators.h"
#include "retape/ops/shrunk_norm.h"

namespace retape::nn {
namespace {

/// A smaller factor is applied in two steps, since it might be subnormal.
constexpr double least_factor = 0x1p-100;

/// Multiplies the gradients by a factor, and returns false if that is known to be one.
bool scale(const std::vector<Tensor>& grads, const Tensor& factor) {
  // A card multiplies by one rather than be waited for, and a recording will meet other factors.
  const bool may_skip = factor.device().is_cpu() && !detail::is_recording_kernels();
  if (may_skip && factor.item<double>() == 1) return false;
  for (const Tensor& grad : grads) {
    const Tensor near = factor.to(grad.device());
    // A factor without dims would be rounded to float16 first.
    grad.mul_(grad.dtype() == float16 ? near.view(Shape::filled(grad.dim(), 1)) : near);
  }
  return true;
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                       const ClipGradNormOptions& options) {
  RETAPE_CHECK(max_norm >= 0, ValueError, "clip_grad_norm_: max_norm must be at least 0, got {}",
               max_norm);
  const NoGrad off;
  const std::vector<Tensor> grads = detail::gradients_of(parameters);
  int64_t count = 0;
  std::optional<DType> dtype;
  for (const Tensor& grad : grads) {
    if (grad.numel() == 0) continue;
    count += grad.numel();
    dtype = promote_types(dtype.value_or(grad.dtype()), grad.dtype());
  }
  const double shrinkage = detail::norm_shrinkage(count, options.norm_type);
  const Tensor norm = detail::total_norm(grads, options.norm_type, shrinkage);
  RETAPE_CHECK(!options.error_if_nonfinite || std::isfinite(norm.item<double>()), ValueError,
               "clip_grad_norm_: the norm of the gradients is {}", norm.item<double>());

  const Tensor padded = norm + 1e-6 * shrinkage;
  const double limit = max_norm * shrinkage;
  if (scale(grads, (limit / padded).clamp_(least_factor, 1))) {
    scale(grads, (limit / least_factor / padded).clamp_max_(1));
  }
  return (norm / shrinkage).to(to_real(dtype.value_or(norm.dtype())));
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
