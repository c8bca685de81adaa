// Ops on the directions of vectors.

#include "composition.h"
#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {

using detail::widen;

Tensor normalize(const Tensor& input, double p, const Dims& dim, const NormalizeOptions& options) {
  RETAPE_CHECK(is_inexact(input.dtype()), DTypeError,
               "normalize: it is not defined for {}; convert the tensor with to()", input.dtype());
  for (const int64_t d : dim) detail::wrap_dim("normalize", d, input.dim());
  const Tensor x = widen(input);
  return (x / x.norm(p, dim, {.keepdim = true}).clamp_min(options.eps)).to(input.dtype());
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim,
                         const CosineSimilarityOptions& options) {
  const auto body = [=](const Tensor& a, const Tensor& b) -> Tensor {
    constexpr const char* op = "cosine_similarity";
    const DType dtype = result_type(a, b);
    RETAPE_CHECK(is_floating_point(dtype), DTypeError,
                 "{}: it is not defined for {}; convert the operands with to()", op, dtype);
    RETAPE_CHECK(options.eps >= 0, ValueError, "{}: eps cannot be negative, got {}", op,
                 options.eps);
    const Shape shape = detail::broadcast_shapes(op, a.shape(), b.shape());
    const int64_t d = detail::wrap_dim(op, dim, shape.size());
    const auto direction = [&](const Tensor& x) {
      // Only `dim` is broadcast before the norm, so that no length is computed twice.
      Shape own = Shape::filled(shape.size() - x.dim(), 1);
      for (const int64_t size : x.shape()) own.push_back(size);
      if (!own.empty()) own[d] = shape[d];
      const Tensor vectors = x.to(detail::widened(dtype)).expand(own);
      const Tensor norm = vectors.norm(2, d, {.keepdim = true});
      // As in PyTorch, a norm that is raised to eps keeps its gradient.
      return vectors / (norm + (options.eps - norm.detach()).relu());
    };
    return (direction(a) * direction(b)).sum(d).to(dtype);
  };
  return detail::composed<"cosine_similarity">(body, x1, x2);
}

void detail::register_distance_ops() {
  OpFamily("layers").add_composites({"normalize", "cosine_similarity"});
}

}  // namespace retape
