#include <algorithm>
#include <cmath>
#include <limits>

#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "reduction/norm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// Differences are formed for a few rows at a time, so that they stay in the cache.
constexpr int64_t differences_at_once = 1 << 17;

bool uses_matmul(const Tensor& a, const Tensor& b, const CdistOptions& options) {
  constexpr int64_t few_rows = 25;
  if (options.p != 2 || options.compute_mode == CdistMode::donot_use_mm_for_euclid_dist)
    return false;
  return options.compute_mode == CdistMode::use_mm_for_euclid_dist ||
         std::max(a.size(-2), b.size(-2)) > few_rows;
}

Tensor differences(const Tensor& a, const Tensor& b) { return a.unsqueeze(-2) - b.unsqueeze(-3); }

int64_t rows_at_once(const Tensor& b) { return differences_at_once / b.numel() + 1; }

/// For each pair of matrices, a power of two that takes their largest finite element to about
/// 2^exponent, or as near as it can.
Tensor common_unit(const Tensor& a, const Tensor& b, int exponent) {
  const auto largest = [](const Tensor& x) {
    return x.detach().abs().nan_to_num_({0.0, 0.0}).amax({-2, -1}, {.keepdim = true});
  };
  return (exponent - maximum(largest(a), largest(b)).log2_().floor_()).clamp_(-1000, 1000).exp2_();
}

// |a - b|^2 = |a|^2 + |b|^2 - 2 a.b cancels for close points. It is taken in float64, and what is
// left within its rounding error counts as zero, so a point is at no distance from itself.
Tensor euclidean_by_matmul(const Tensor& a, const Tensor& b) {
  const Tensor lengths = (a * a).sum(-1).unsqueeze(-1) + (b * b).sum(-1).unsqueeze(-2);
  const Tensor squares = (a * -2).matmul(b.mT()).add_(lengths);
  const double rounding = std::numeric_limits<double>::epsilon() * (4 + std::sqrt(a.size(-1)));
  return where(squares < lengths.mul_(rounding), 0, squares).sqrt_();
}

/// For operands with the same batch dims.
struct Cdist {
  static constexpr const char* name = "cdist";
  double p;
  bool by_matmul;

  Tensor forward(const Tensor& a, const Tensor& b) const {
    if (a.numel() == 0 || b.numel() == 0) {
      Shape shape = a.shape();
      shape.back() = b.size(-2);
      return a.new_zeros(shape);
    }
    if (by_matmul && a.dtype() == float64) {
      // The squares get the top of the range, which leaves the most room for smaller rows.
      const Tensor unit = common_unit(a, b, 480);
      return euclidean_by_matmul(a * unit, b * unit).mul_(unit.reciprocal());
    }
    if (by_matmul) return euclidean_by_matmul(a.to(float64), b.to(float64)).to(a.dtype());
    std::vector<Tensor> parts = a.split(rows_at_once(b), -2);
    for (Tensor& part : parts) part = differences(part, b).norm(p, -1);
    return cat(parts, -2);
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
    saver.output();
  }
  TensorList backward(const Context& c) const {
    const Tensor& a = c.input(0);
    const Tensor& b = c.input(1);
    if (p == 0 || a.numel() == 0 || b.numel() == 0) return {zeros_like(a), zeros_like(b)};
    if (by_matmul) {
      // The slopes do not depend on the unit. Narrower dtypes have room enough in float64.
      const Tensor unit = a.dtype() == float64 ? common_unit(a, b, 0) : Tensor();
      const auto in_units = [&](const Tensor& x) { return unit.defined() ? x * unit : x; };
      const Tensor weights = detail::divided_or_zero(c.grad().to(float64), in_units(c.output()));
      const auto pull = [&](const Tensor& w, const Tensor& on, const Tensor& from) {
        return in_units(on) * w.sum(-1, {.keepdim = true}) - w.matmul(in_units(from).to(float64));
      };
      return {c.wants(0) ? pull(weights, a, b) : Tensor(),
              c.wants(1) ? pull(weights.mT(), b, a) : Tensor()};
    }
    std::vector<Tensor> a_grads;
    Tensor b_grad = zeros_like(b);
    for (int64_t row = 0, step = rows_at_once(b); row < a.size(-2); row += step) {
      const auto part = [&](const Tensor& x) { return x.slice(-2, row, row + step); };
      const Tensor pulls = detail::norm_backward(
          part(c.grad()).unsqueeze(-1), differences(part(a), b), part(c.output()).unsqueeze(-1), p);
      a_grads.push_back(pulls.sum(-2));
      b_grad = b_grad - pulls.sum(-3);
    }
    return {cat(a_grads, -2), b_grad};
  }
};

struct CdistCall {
  static constexpr const char* name = "cdist";
  static constexpr AutocastRule autocast = AutocastRule::float32;
  CdistOptions options;

  Tensor compose(const Tensor& x1, const Tensor& x2) const {
    RETAPE_CHECK(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1), ShapeError,
                 "cdist: expected matrices with equally long rows, got shapes {} and {}",
                 x1.shape(), x2.shape());
    RETAPE_CHECK(x1.is_floating_point(), DTypeError,
                 "cdist: expected floating-point tensors, got {}", x1.dtype());
    detail::check_product_dtypes("cdist", x1, x2);
    RETAPE_CHECK(options.p >= 0, ValueError, "cdist: p must be at least 0, got {}", options.p);
    const Shape batch = detail::broadcast_batches("cdist", x1, x2);
    const bool by_matmul = uses_matmul(x1, x2, options);
    RETAPE_CHECK(
        by_matmul || detail::widened(x1.dtype()) == x1.dtype() || x1.numel() == 0 ||
            x2.numel() == 0,
        DTypeError,
        "cdist: {} is only supported for p = 2 by matrix product; convert the tensors with to()",
        x1.dtype());
    return call(Cdist{options.p, by_matmul}, detail::in_batch(x1, batch),
                detail::in_batch(x2, batch));
  }
};

}  // namespace

Tensor cdist(const Tensor& x1, const Tensor& x2, const CdistOptions& options) {
  return detail::call_composition(CdistCall{options}, x1, x2);
}

void detail::register_cdist_ops() { OpFamily("products").add<Cdist>(); }

}  // namespace retape
