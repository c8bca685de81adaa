#include "gradcheck/precision.h"

#include "retape/core/dtype_switch.h"

namespace retape::detail {
namespace {

int fraction_bits(DType dtype) {
  switch (to_real(dtype)) {
    case bfloat16: return 7;
    case float16: return 10;
    case float32: return 23;
    default: return 52;
  }
}

int largest_exponent(DType dtype) { return dtype == float64 ? 1023 : dtype == float16 ? 15 : 127; }

}  // namespace

Precision::Precision(DType coarsest, const GradcheckOptions& options)
    : dtype(coarsest),
      rounding(std::ldexp(1.0, -fraction_bits(coarsest))),
      least_normal(std::ldexp(1.0, 1 - largest_exponent(coarsest))),
      largest(std::ldexp(1.0, largest_exponent(coarsest))),
      eps(options.eps),
      atol(options.atol),
      nondet_tol(options.nondet_tol) {
  // Central differences are best at about the cube root of the spacing. From there, each of these
  // steps grows to exactly half an element's size.
  if (dtype == float64) {
    first_step = 0x1p-21;
    growth = 16;
    usual_rtol = 1e-3;
    nudge = 1e-3;
  } else if (dtype == float32) {
    first_step = 0x1p-7;
    usual_rtol = 1e-2;
    nudge = 0.05;
  } else {
    first_step = 0x1p-3;
    usual_rtol = dtype == float16 ? 0.05 : 0.1;
    nudge = 0.3;
  }
  rtol = options.rtol.value_or(usual_rtol);
}

DType coarser(DType a, DType b) { return to_real(fraction_bits(a) <= fraction_bits(b) ? a : b); }

double rounded_to(DType dtype, double value) {
  if (dtype == float64) return value;
  return switch_dtype(to_real(dtype),
                      [&]<class T>() { return convert<double>(convert<T>(value)); });
}

}  // namespace retape::detail
