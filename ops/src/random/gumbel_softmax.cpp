#include "families.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {

Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxOptions& options) {
  constexpr const char* op = "gumbel_softmax";
  RETAPE_CHECK(logits.is_floating_point(), DTypeError, "{}: expected floating-point logits, got {}",
               op, logits.dtype());
  RETAPE_CHECK(options.tau > 0, ValueError, "{}: tau must be positive, got {}", op, options.tau);
  RETAPE_CHECK(options.eps >= 0 && options.eps < 1, ValueError, "{}: eps must be in [0, 1), got {}",
               op, options.eps);
  const int64_t dim = detail::wrap_dim(op, options.dim, logits.dim());
  const Tensor wide = logits.to(detail::widened(logits.dtype()));
  const Tensor uniform = rand_like(wide, {.generator = options.generator}).clamp_min_(options.eps);
  const Tensor scores = wide - uniform.log_().neg_().log_();
  const Tensor soft = (scores / options.tau).softmax(dim);
  if (!options.hard || logits.numel() == 0) return soft.to(logits.dtype());
  const Tensor chosen = zeros_like(soft).scatter(dim, scores.argmax(dim, {.keepdim = true}), 1);
  return (chosen + (soft - soft.detach())).to(logits.dtype());
}

void detail::register_gumbel_softmax_ops() {
  OpFamily("random").add_composites({"gumbel_softmax"});
}

}  // namespace retape
