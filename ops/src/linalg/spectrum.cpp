#include "linalg/spectrum.h"

#include "linalg/matrices.h"
#include "retape/tensor.h"

namespace retape::detail {

void check_converged(const char* op, const Tensor& a, const kernels::Failure& failure) {
  RETAPE_CHECK(!failure, LinAlgError, "{}: {} holds an infinity or NaN, or did not converge", op,
               name_matrix(a, failure.matrix));
}

Tensor gaps_between(const Tensor& values) {
  return values.unsqueeze(-2) - values.unsqueeze(-1) + eye(values.size(-1), values.options());
}

Tensor rotation_of(const Tensor& vectors, const Tensor& grad) {
  const Tensor projected = adjoint(vectors).matmul(grad);
  return projected - adjoint(projected);
}

void check_phase_is_unused(const char* op, const Tensor& rotation, const Tensor& scale) {
  if (!rotation.is_complex()) return;
  constexpr double beyond_rounding = 1e-2;
  const NoGrad off;
  const Tensor limit = (scale.abs().amax({-2, -1}) + 1).unsqueeze(-1) * beyond_rounding;
  RETAPE_CHECK(!(diagonal_of(rotation).abs() > limit).any().item<bool>(), AutogradError,
               "{}: the loss depends on the phase of a complex vector, which is arbitrary", op);
}

}  // namespace retape::detail
