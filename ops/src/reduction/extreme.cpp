// The largest and smallest elements, and where they are.

#include "families.h"
#include "reduction/rows.h"
#include "retape/core/layout.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// Keeps the dim, with size 1.
template <bool largest>
struct ArgExtreme {
  static constexpr const char* name = largest ? "argmax" : "argmin";
  static constexpr bool no_derivative = true;
  const char* op;
  int64_t dim;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(!x.is_complex(), DTypeError, "{}: complex numbers have no order", op);
    const int64_t d = detail::wrap_dim(op, dim, x.dim());
    const Tensor rows = detail::as_rows(x, d);
    RETAPE_CHECK(rows.size(-1) > 0, IndexError, "{}: dim {} of shape {} has no element to choose",
                 op, d, x.shape());
    Shape shape = rows.shape();
    shape.back() = 1;
    const Tensor positions = empty(shape, {.dtype = int64, .device = x.device()});
    if (x.numel() > 0) kernels::arg_extreme.on(x)(positions, rows, largest);
    return detail::from_rows(positions, d, x.dim());
  }
};

template <bool largest>
Tensor position_of_extreme(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  const char* op = ArgExtreme<largest>::name;
  RETAPE_CHECK(x.dtype() != bool_, DTypeError, "{}: it is not defined for bool", op);
  const Tensor kept = call(ArgExtreme<largest>{op, dim.value_or(0)}, dim ? x : x.flatten());
  if (!dim) return kept.view(Shape::filled(keepdim ? x.dim() : 0, 1));
  return keepdim ? kept : kept.squeeze(*dim);
}

template <bool largest>
ValuesAndIndices extreme_along(const Tensor& x, int64_t dim, bool keepdim) {
  const Tensor indices = call(ArgExtreme<largest>{largest ? "max" : "min", dim}, x);
  const Tensor values = x.gather(dim, indices);
  if (keepdim) return {values, indices};
  return {values.squeeze(dim), indices.squeeze(dim)};
}

}  // namespace

Tensor Tensor::argmax(std::optional<int64_t> dim, const KeepdimOptions& options) const {
  return position_of_extreme<true>(*this, dim, options.keepdim);
}

Tensor Tensor::argmin(std::optional<int64_t> dim, const KeepdimOptions& options) const {
  return position_of_extreme<false>(*this, dim, options.keepdim);
}

ValuesAndIndices Tensor::max(int64_t dim, const KeepdimOptions& options) const {
  return extreme_along<true>(*this, dim, options.keepdim);
}

ValuesAndIndices Tensor::min(int64_t dim, const KeepdimOptions& options) const {
  return extreme_along<false>(*this, dim, options.keepdim);
}

void detail::register_extreme_ops() {
  OpFamily("reduction").add<ArgExtreme<true>, ArgExtreme<false>>().add_composites({"max", "min"});
}

}  // namespace retape
