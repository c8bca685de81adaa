// Differences and integrals of samples along a dim.

#include "families.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The samples of an integral, and the widths between them if those vary.
struct Integrand {
  Integrand(const char* op, const Tensor& y, const Tensor& x, int64_t given) {
    RETAPE_CHECK(y.dim() > 0, IndexError, "{}: a 0-d tensor has no dim to integrate along", op);
    RETAPE_CHECK(y.dtype() != bool_ && (!x.defined() || x.dtype() != bool_), DTypeError,
                 "{}: it is not defined for bool", op);
    dim = detail::wrap_dim(op, given, y.dim()) - y.dim();
    dtype = x.defined() ? promote_types(y.dtype(), x.dtype()) : y.dtype();
    if (!is_inexact(dtype)) dtype = get_default_dtype();
    heights = y.to(detail::widened(dtype));
    if (!x.defined()) return;

    Tensor points = x;
    for (int64_t d = -1; x.dim() == 1 && d > dim; --d) points = points.unsqueeze(-1);
    RETAPE_CHECK(points.dim() >= -dim && points.size(dim) == y.size(dim), ShapeError,
                 "{}: x of shape {} must have one point for each sample along dim {} of shape {}",
                 op, x.shape(), given, y.shape());
    detail::broadcast_shapes(op, points.shape(), y.shape());
    // Large integers, such as times, are subtracted before they are rounded.
    points = points.to(is_inexact(x.dtype()) ? heights.dtype() : int64);
    widths = points.diff(1, dim).to(heights.dtype());
  }

  /// For each interval, the heights at its two ends added.
  Tensor sides() const { return heights.slice(dim, 0, -1) + heights.slice(dim, 1); }

  Tensor heights;
  Tensor widths;
  int64_t dim;  ///< from the end, which holds for whatever the two broadcast to
  DType dtype;
};

void check_points_given(const char* op, const Tensor& x) {
  RETAPE_CHECK(x.defined(), ValueError, "{}: x is an undefined tensor", op);
}

}  // namespace

Tensor Tensor::diff(int64_t n, int64_t dim, const Tensor& prepend, const Tensor& append) const {
  RETAPE_CHECK(this->dim() > 0, ShapeError, "diff: a 0-d tensor has no neighbours");
  RETAPE_CHECK(n >= 0, ValueError, "diff: n cannot be negative, got {}", n);
  const int64_t d = position_of("diff", dim);
  std::vector<Tensor> parts;
  for (const Tensor* part : {&prepend, this, &append}) {
    if (!part->defined()) continue;
    Shape across = part->shape();
    if (across.size() == this->dim()) across[d] = size(d);
    RETAPE_CHECK(across == shape(), ShapeError,
                 "diff: an end of shape {} may differ from shape {} only in dim {}", part->shape(),
                 shape(), d);
    parts.push_back(*part);
  }
  // PyTorch leaves the ends out too when there is nothing to subtract.
  if (n == 0) return clone();
  Tensor x = parts.size() > 1 ? cat(parts, d) : *this;
  for (int64_t round = 0; round < n && (round == 0 || x.numel() > 0); ++round) {
    const Tensor later = x.slice(d, 1);
    const Tensor earlier = x.slice(d, 0, -1);
    x = x.dtype() == bool_ ? later != earlier : later - earlier;
    if (x.numel() == 0) x = x.slice(d, n - round - 1);
  }
  return x;
}

Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const Integrand f("trapezoid", y, {}, options.dim);
  // Each sample counts in full but the two ends, which are empty if there is no interval.
  const Tensor first = f.heights.slice(f.dim, 0, -1).slice(f.dim, 0, 1);
  const Tensor last = f.heights.slice(f.dim, 1).slice(f.dim, -1);
  const Tensor inner = f.heights.slice(f.dim, 1, -1).sum(f.dim);
  return ((inner + (first + last).sum(f.dim) / 2) * options.dx).to(f.dtype);
}

Tensor trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  check_points_given("trapezoid", x);
  const Integrand f("trapezoid", y, x, dim);
  return ((f.sides() * f.widths).sum(f.dim) / 2).to(f.dtype);
}

Tensor cumulative_trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const Integrand f("cumulative_trapezoid", y, {}, options.dim);
  return (f.sides() * (options.dx / 2)).cumsum(f.dim).to(f.dtype);
}

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  check_points_given("cumulative_trapezoid", x);
  const Integrand f("cumulative_trapezoid", y, x, dim);
  return (f.sides() * (f.widths / 2)).cumsum(f.dim).to(f.dtype);
}

void detail::register_calculus_ops() {
  OpFamily("reduction").add_composites({"diff", "trapezoid", "cumulative_trapezoid"});
}

}  // namespace retape
