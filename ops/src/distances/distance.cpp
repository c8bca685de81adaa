// Ops on the directions of vectors.

#include "composition.h"
#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/registry.h"
#include "retape/ops/shrunk_norm.h"
#include "retape/tensor.h"

namespace retape {

using detail::widen;

Tensor normalize(const Tensor& input, double p, const Dims& dim, const NormalizeOptions& options) {
  const auto body = [=](const Tensor& given) -> Tensor {
    RETAPE_CHECK(is_inexact(given.dtype()), DTypeError,
                 "normalize: it is not defined for {}; convert the tensor with to()",
                 given.dtype());
    const detail::Reduced reduced("normalize", given.shape(), dim, true);
    const double shrinkage = detail::norm_shrinkage(reduced.count(), p);
    const Tensor x = widen(given);
    const Tensor norm = detail::shrunk_norm(x, shrinkage, p, dim, true);
    return (x / norm.clamp_min(options.eps * shrinkage)).mul_(shrinkage).to(given.dtype());
  };
  return detail::composed<"normalize">(body, input);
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
    const double shrinkage = detail::norm_shrinkage(shape.empty() ? 1 : shape[d], 2);
    const auto direction = [&](const Tensor& x) {
      // Only `dim` is broadcast before the norm, so that no length is computed twice.
      Shape own = Shape::filled(shape.size() - x.dim(), 1);
      for (const int64_t size : x.shape()) own.push_back(size);
      if (!own.empty()) own[d] = shape[d];
      const Tensor vectors = x.to(detail::widened(dtype)).expand(own);
      const Tensor norm = detail::shrunk_norm(vectors, shrinkage, 2, d, true);
      // As in PyTorch, a norm that is raised to eps keeps its gradient.
      return vectors / (norm + (options.eps * shrinkage - norm.detach()).relu());
    };
    const Tensor cosine = (direction(a) * direction(b)).sum(d) * (shrinkage * shrinkage);
    // What rounding put beyond 1 is taken off as a constant, so that the gradient stays.
    const Tensor rounded = cosine.detach();
    return (cosine - (rounded - rounded.clamp(-1, 1))).to(dtype);
  };
  return detail::composed<"cosine_similarity">(body, x1, x2);
}

void detail::register_distance_ops() {
  OpFamily("layers").add_composites({"normalize", "cosine_similarity"});
}

}  // namespace retape
