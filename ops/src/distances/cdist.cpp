#include <algorithm>
#include <cmath>
#include <optional>

#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "reduction/norm.h"
#include "retape/core/annex.h"
#include "retape/kernels/distances.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using kernels::Metric;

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

/// For each pair of matrices, a power of two that takes their largest finite element to about 1, or
/// as near as it can.
Tensor common_unit(const Tensor& a, const Tensor& b) {
  const auto largest = [](const Tensor& x) {
    return x.detach().abs().nan_to_num_({0.0, 0.0}).amax({-2, -1}, {.keepdim = true});
  };
  return maximum(largest(a), largest(b)).log2_().floor_().neg_().clamp_(-1000, 1000).exp2_();
}

/// With one batch dim, and in a dtype that the kernels have.
Tensor as_stack(const Tensor& x) {
  return detail::widen(x.dim() == 2 ? x.unsqueeze(0) : x.flatten(0, -3));
}

/// Adds the gradients of the marked pairs, from their differences. How many there are depends on
/// the data, so the host has to ask.
void add_close_pairs(const Context& c, const Tensor& is_close, TensorList& grads) {
  const std::vector<Tensor> at = as_stack(is_close).nonzero().unbind(1);
  if (at[0].numel() == 0) return;
  const auto of_pairs = [&](const Tensor& x) {
    return as_stack(x)(at[0], at[1], at[2]).unsqueeze(1);
  };
  const Tensor gaps = as_stack(c.input(0))(at[0], at[1]) - as_stack(c.input(1))(at[0], at[2]);
  const Tensor pulls =
      detail::norm_backward(of_pairs(c.grad()), gaps, of_pairs(c.output()), 2).to(float64);
  for (const int side : {0, 1}) {
    if (!c.wants(side)) continue;
    grads[side] =
        as_stack(grads[side])
            .index_put({at[0], at[1 + side]}, side == 0 ? pulls : -pulls, {.accumulate = true})
            .view(c.shape(side));
  }
}

/// The gradients in recorded matrix products, except for pairs so close that those would cancel.
TensorList euclidean_backward_by_matmul(const Context& c) {
  // The slopes do not depend on the unit. Narrower dtypes have room enough in float64.
  const Tensor unit = c.dtype(0) == float64 ? common_unit(c.input(0), c.input(1)) : Tensor();
  const auto in_units = [&](const Tensor& x) { return unit.defined() ? x * unit : x.to(float64); };
  const Tensor a = in_units(c.input(0));
  const Tensor b = in_units(c.input(1));
  const Tensor distances = in_units(c.output());
  const Tensor is_close = distances < a.detach().norm(2, -1, {.keepdim = true}) * 0x1p-20;
  const Tensor weights =
      detail::divided_or_zero(c.grad().to(float64), where(is_close, 0, distances));
  const auto pull = [&](const Tensor& w, const Tensor& on, const Tensor& from) {
    return on * w.sum(-1, {.keepdim = true}) - w.matmul(from);
  };
  TensorList grads{c.wants(0) ? pull(weights, a, b) : Tensor(),
                   c.wants(1) ? pull(weights.mT(), b, a) : Tensor()};
  add_close_pairs(c, (is_close | (distances == 0)) & (c.output() > 0), grads);
  return grads;
}

Tensor as_points(const Tensor& x) {
  const Tensor stack = as_stack(x);
  return stack.stride(-1) == 1 ? stack : stack.contiguous();
}

/// The gradient of the points `a`, for stacks.
Tensor pull_on(const Tensor& a, const Tensor& b, const Tensor& grad, const Tensor& distances,
               Metric metric) {
  // A few points that many others pull on, such as the centres of clusters, would be work for only
  // a few threads. So their sums are cut into pieces.
  constexpr int64_t points_in_task = 64;
  constexpr int64_t enough_tasks = 256;
  constexpr int64_t shortest_piece = 512;
  const int64_t tasks = a.size(0) * (a.size(1) / points_in_task + 1);
  const int64_t most = b.size(1) / std::max(shortest_piece, a.size(2));
  const int64_t pieces = std::max<int64_t>(std::min(enough_tasks / tasks, most), 1);
  const Tensor terms = a.new_empty({pieces, a.size(0), a.size(1), a.size(2)});
  kernels::distances_backward.on(a)(terms, grad, distances, a, b, metric);
  return pieces == 1 ? terms : terms.sum(0);
}

/// For operands with the same batch dims.
struct Cdist {
  static constexpr const char* name = "cdist";
  static constexpr Batching batching = Batching::stacked;
  double p;
  bool by_matmul;

  /// Other powers take so long that a kernel would save little.
  std::optional<Metric> metric() const {
    if (p == 1) return Metric::manhattan;
    if (p == 2) return by_matmul ? Metric::euclidean_by_products : Metric::euclidean;
    return std::isinf(p) ? std::optional(Metric::chebyshev) : std::nullopt;
  }

  Tensor forward(const Tensor& a, const Tensor& b) const {
    Shape shape = a.shape();
    shape.back() = b.size(-2);
    if (a.numel() == 0 || b.numel() == 0) return a.new_zeros(shape);
    Tensor result = a.new_empty(shape, {.dtype = detail::widened(a.dtype())});
    if (const std::optional<Metric> kind = metric()) {
      kernels::distances.on(a)(as_stack(result), as_points(a), as_points(b), *kind);
      return result.to(a.dtype());
    }
    for (int64_t row = 0, step = rows_at_once(b); row < a.size(-2); row += step) {
      const auto part = [&](const Tensor& x) { return x.slice(-2, row, row + step); };
      part(result).copy_(differences(part(a), b).norm(p, -1));
    }
    return result;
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
    if (const std::optional<Metric> kind = metric(); kind && !c.recording()) {
      const Tensor left = as_points(a);
      const Tensor right = as_points(b);
      const Tensor grad = as_stack(c.grad());
      const Tensor distances = as_stack(c.output());
      return {c.wants(0) ? pull_on(left, right, grad, distances, *kind).view(a.shape()) : Tensor(),
              c.wants(1) ? pull_on(right, left, grad.mT(), distances.mT(), *kind).view(b.shape())
                         : Tensor()};
    }
    // How many pairs are close differs from sample to sample.
    if (by_matmul && !detail::is_batched(c.output())) return euclidean_backward_by_matmul(c);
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
  void attributes(AttributeVisitor& a) const { a("p", p); }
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
