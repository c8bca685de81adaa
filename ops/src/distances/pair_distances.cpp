// Distances between pairs of vectors.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// Where the elements above the diagonal lie in a flattened matrix of `size` columns and fewer
/// rows.
Tensor places_above_diagonal(int64_t rows, int64_t size, Device device) {
  const TensorOptions integers{.dtype = int64, .device = device};
  // Each place is one after the last, but that row i starts by passing over i + 1 more.
  const Tensor row = arange(rows, integers);
  const Tensor starts = row * size - (row * (row + 1)).floor_divide(2);
  Tensor steps = ones(rows * size - rows * (rows + 1) / 2, integers).index_add_(0, starts, row + 1);
  return steps.cumsum_(0).sub_(1);
}

struct PdistCall {
  static constexpr const char* name = "pdist";
  static constexpr AutocastRule autocast = AutocastRule::float32;
  double p;

  Tensor compose(const Tensor& x) const {
    RETAPE_CHECK(x.dim() == 2, ShapeError, "pdist: expected a matrix, got shape {}", x.shape());
    RETAPE_CHECK(p >= 0, ValueError, "pdist: p must be at least 0, got {}", p);
    const bool has_pairs = x.size(0) > 1;
    RETAPE_CHECK(x.is_floating_point() && (!has_pairs || detail::widened(x.dtype()) == x.dtype()),
                 DTypeError, "pdist: it is not defined for {}; convert the tensor with to()",
                 x.dtype());
    if (!has_pairs) return x.flatten().slice(0, 0, 0).clone();
    // A band of rows meets only the later ones, which leaves out most pairs that come twice.
    const int64_t band = std::max<int64_t>(128, x.size(0) / 8);
    std::vector<Tensor> parts;
    for (int64_t first = 0; first < x.size(0) - 1; first += band) {
      const Tensor later = x.slice(0, first);
      const int64_t rows = std::min(band, later.size(0) - 1);
      const Tensor all =
          cdist(later.slice(0, 0, rows), later, {p, CdistMode::donot_use_mm_for_euclid_dist});
      parts.push_back(
          all.flatten().index_select(0, places_above_diagonal(rows, later.size(0), x.device())));
    }
    return cat(parts);
  }
};

}  // namespace

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2,
                         const PairwiseDistanceOptions& options) {
  constexpr const char* op = "pairwise_distance";
  DType dtype = result_type(x1, x2);
  RETAPE_CHECK(dtype != bool_, DTypeError,
               "{}: it is not defined for bool; convert the operands with to()", op);
  detail::broadcast_shapes(op, x1.shape(), x2.shape());
  if (!is_inexact(dtype)) dtype = get_default_dtype();
  const DType wide = detail::widened(dtype);
  const Tensor gaps = (x1.to(wide) - x2.to(wide)).add_(options.eps);
  const Tensor distances = gaps.norm(options.p, -1, {.keepdim = options.keepdim});
  return is_complex(dtype) ? distances : distances.to(dtype);
}

Tensor pdist(const Tensor& input, double p) {
  return detail::call_composition(PdistCall{p}, input);
}

void detail::register_pair_distance_ops() {
  OpFamily("layers").add_composites({"pairwise_distance", "pdist"});
}

}  // namespace retape
