#include <algorithm>
#include <cmath>

#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

template <bool is_root>
struct Variance {
  static constexpr const char* name = is_root ? "std" : "var";
  detail::OverDims over;
  double correction;

  static Tensor of(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
    return call(Variance{{dims, options.keepdim}, options.correction}, x);
  }

  double divisor(const detail::Reduced& reduced) const {
    return std::max(static_cast<double>(reduced.count()) - correction, 0.0);
  }

  /// Half the distances from the mean, which unlike the whole cannot overflow. They are measured
  /// from each slice's first element to begin with, so a large offset costs no digits, and equal
  /// elements give exactly zero.
  Tensor half_deviations(const Tensor& x, DType dtype) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    Tensor first = x.detach();
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (reduced.contains(d)) first = first.slice(d, 0, 1);
    }
    const Tensor shifted = (first.to(dtype) * -0.5).add(x, {.alpha = 0.5});
    return shifted.sub_(shifted.mean(over.dims, {.keepdim = true}));
  }

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
                 "{}: it is not defined for {}; convert the tensor with to()", name, x.dtype());
    if (x.numel() == 0) return full(reduced.result_shape(), NAN, {to_real(x.dtype()), x.device()});
    // Computed in float64, so that a narrower result is rounded only once.
    const Tensor halves = half_deviations(x, promote_types(x.dtype(), float64));
    return reduced.power_sum(halves, {2, divisor(reduced), is_root ? 2 : 4, is_root})
        .to(to_real(x.dtype()));
  }
  static void save(Saver& saver) {
    saver.input(0);
    if (is_root) saver.output();
  }
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    const Tensor share =
        reduced.unreduced(detail::widen(c.grad())) * ((is_root ? 2 : 4) / divisor(reduced));
    const Tensor halves = half_deviations(c.input(0), detail::widened(c.dtype(0)));
    if (!is_root) return halves * share;
    return detail::share_of(share, halves, reduced.unreduced(c.output()));
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const {
    over.attributes(a);
    a("correction", correction);
  }
};

/// Both come from one widened tensor, so that their gradients are added before they are rounded.
template <bool is_root>
VarAndMean spread_and_mean(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const Tensor wide = detail::widen(x);
  return {Variance<is_root>::of(wide, dims, options).to(to_real(x.dtype())),
          wide.mean(dims, {.keepdim = options.keepdim}).to(x.dtype())};
}

}  // namespace

Tensor Tensor::var(const Dims& dims, const VarianceOptions& options) const {
  return Variance<false>::of(*this, dims, options);
}

Tensor Tensor::std(const Dims& dims, const VarianceOptions& options) const {
  return Variance<true>::of(*this, dims, options);
}

VarAndMean var_mean(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return spread_and_mean<false>(x, dims, options);
}

StdAndMean std_mean(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  auto [spread, mean] = spread_and_mean<true>(x, dims, options);
  return {std::move(spread), std::move(mean)};
}

void detail::register_variance_ops() {
  OpFamily("reduction")
      .add<Variance<false>, Variance<true>>()
      .add_composites({"var_mean", "std_mean"});
}

}  // namespace retape
