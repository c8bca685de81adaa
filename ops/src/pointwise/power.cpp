#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {
namespace {

template <class F, template <class> class Run>
decltype(auto) pow_by(const Tensor& base, const Tensor& exponent) {
  if (exponent.impl().is_number && !base.impl().is_number && !exponent.is_complex()) {
    const auto power = exponent.item<double>();
    RETAPE_CHECK(power >= 0 || is_inexact(result_type(base, exponent)), ValueError,
                 "pow: an integer has no power of {}; convert it to a floating-point dtype", power);
    // The exponent must fit in an integer result dtype, because wrapping would silently change the
    // power.
    if (is_integer(result_type(base, exponent))) {
      exponent.item().check_fits("pow", result_type(base, exponent));
    }
    // The usual powers have functions that are many times faster.
    if (is_inexact(base.dtype())) {
      if (power == 2) return Run<pointwise::Square>()(base);
      if (power == 0.5) return Run<pointwise::Sqrt>()(base);
      if (power == -0.5) return Run<pointwise::Rsqrt>()(base);
      if (power == -1) return Run<pointwise::Reciprocal>()(base);
      if (power == 3) return Run<pointwise::Cube>()(base);
    }
  }
  return Run<F>()(base, exponent);
}

}  // namespace

RETAPE_BINARY_BY(pow, pow_by, pointwise::Pow)
RETAPE_BINARY(atan2, Atan2)
RETAPE_BINARY(hypot, Hypot)
RETAPE_BINARY(xlogy, Xlogy)
RETAPE_BINARY_OUT_OF_PLACE(logaddexp, Logaddexp)

void detail::register_power_ops() { add_pointwise(OpFamily("binary"), pointwise::Power()); }

}  // namespace retape
