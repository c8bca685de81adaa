#include <algorithm>

#include "families.h"
#include "reduction/fold.h"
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

  /// The distances from the mean. They are measured from each slice's first element to begin with,
  /// so a large offset costs no digits, and equal elements give exactly zero.
  Tensor deviations(const Tensor& x, DType dtype) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    Tensor first = x.detach();
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (reduced.contains(d)) first = first.slice(d, 0, 1);
    }
    const Tensor shifted = x - first.to(dtype);
    return shifted.sub_(reduced.kept_sum(shifted) / reduced.count());
  }

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
                 "{}: it is not defined for {}; convert the tensor with to()", name, x.dtype());
    // Computed in float64, because in float32 the squares would overflow or underflow long before
    // the standard deviation does.
    const Tensor d = deviations(x, promote_types(x.dtype(), float64));
    const Tensor squares = d.mul_(d.conj()).real();
    const Tensor variance =
        reduced.sum(squares, float64).div_(x.numel() > 0 ? divisor(reduced) : 0);
    return (is_root ? variance.sqrt_() : variance).to(to_real(x.dtype()));
  }
  static void save(Saver& saver) {
    saver.input(0);
    if (is_root) saver.output();
  }
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    const Tensor g = detail::widen(c.grad());
    const Tensor scale = is_root ? detail::divided_or_zero(g, c.output()) : g * 2;
    const Tensor d = deviations(c.input(0), detail::widened(c.dtype(0)));
    return d * reduced.unreduced(scale / divisor(reduced));
  }
};

}  // namespace

Tensor Tensor::var(const Dims& dims, const VarianceOptions& options) const {
  return Variance<false>::of(*this, dims, options);
}

Tensor Tensor::std(const Dims& dims, const VarianceOptions& options) const {
  return Variance<true>::of(*this, dims, options);
}

void detail::register_variance_ops() {
  OpFamily("reduction").add<Variance<false>, Variance<true>>();
}

}  // namespace retape
