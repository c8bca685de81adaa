// The largest and smallest elements, and where they are.

#include "families.h"
#include "reduction/fold.h"
#include "reduction/rows.h"
#include "retape/core/layout.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Reduced;

template <bool largest>
Tensor fold_extreme(const char* op, const Reduced& reduced, const Tensor& x) {
  detail::check_ordered(op, x);
  reduced.check_not_empty(op, x.shape());
  using Fold = std::conditional_t<largest, pointwise::Maximum, pointwise::Minimum>;
  return reduced.fold<Fold>(x, x.dtype());
}

/// Of the whole tensor.
template <bool largest>
struct Extreme {
  static constexpr const char* name = largest ? "max" : "min";

  static Tensor forward(const Tensor& x) {
    return fold_extreme<largest>(name, {name, x.shape(), {}, false}, x);
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output();
  }
  static TensorList backward(const Context& c) {
    return detail::shared_among_ties(c.grad(), c.input(0), c.output());
  }
  static TensorList batch(const BatchContext& b) {
    if (b.sample(0).numel() == 0) return {};
    const Tensor rows = b.input(0).reshape({b.size(), -1});
    return largest ? rows.amax(1) : rows.amin(1);
  }
};

template <bool largest>
struct ExtremeOver {
  static constexpr const char* name = largest ? "amax" : "amin";
  detail::OverDims over;

  Tensor forward(const Tensor& x) const {
    return fold_extreme<largest>(name, over.in(name, x.shape()), x);
  }
  static void save(Saver& saver) { Extreme<largest>::save(saver); }
  // No element equals a NaN result, so the count of ties is zero and the whole slice gets a NaN
  // gradient, as in PyTorch.
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    const Tensor grad = detail::widen(reduced.unreduced(c.grad()));
    const Tensor ties = (c.input(0) == reduced.unreduced(c.output())).to(grad.dtype());
    return grad / reduced.kept_sum(ties) * ties;
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

/// Keeps the dim, with size 1.
template <bool largest>
struct ArgExtreme {
  static constexpr const char* name = largest ? "argmax" : "argmin";
  static constexpr bool no_derivative = true;
  const char* op;
  int64_t dim;

  Tensor forward(const Tensor& x) const {
    detail::check_ordered(op, x);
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
  TensorList batch(const BatchContext& b) const {
    const Tensor positions = call(ArgExtreme{op, b.dim(op, dim)}, b.aligned(0, 1));
    return b.sample(0).dim() > 0 ? positions : positions.squeeze(1);
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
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

Tensor Tensor::max() const { return call(Extreme<true>(), *this); }

Tensor Tensor::min() const { return call(Extreme<false>(), *this); }

Tensor Tensor::max(const Tensor& other) const { return maximum(other); }

Tensor Tensor::min(const Tensor& other) const { return minimum(other); }

Tensor Tensor::amax(const Dims& dims, const KeepdimOptions& options) const {
  return call(ExtremeOver<true>{{dims, options.keepdim}}, *this);
}

Tensor Tensor::amin(const Dims& dims, const KeepdimOptions& options) const {
  return call(ExtremeOver<false>{{dims, options.keepdim}}, *this);
}

MinAndMax Tensor::aminmax(std::optional<int64_t> dim, const KeepdimOptions& options) const {
  constexpr const char* op = "aminmax";
  const Dims dims = dim ? Dims(*dim) : Dims();
  detail::check_ordered(op, *this);
  Reduced(op, shape(), dims, false).check_not_empty(op, shape());
  return {amin(dims, options), amax(dims, options)};
}

void detail::register_extreme_ops() {
  OpFamily("reduction")
      .add<Extreme<true>, Extreme<false>, ExtremeOver<true>, ExtremeOver<false>, ArgExtreme<true>,
           ArgExtreme<false>>()
      .add_composites({"aminmax"});
}

}  // namespace retape
