#include "gradcheck/precision.h"

#include <algorithm>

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

}  // namespace

Precision::Precision(DType coarsest, const GradcheckOptions& options)
    : dtype(coarsest),
      rounding(std::ldexp(1.0, -fraction_bits(coarsest))),
      step_is_given(options.eps.has_value()),
      nondet_tol(options.nondet_tol) {
  const auto choose = [&](double usual_step, double usual_atol, double usual_rtol) {
    step = options.eps.value_or(usual_step);
    atol = options.atol.value_or(usual_atol);
    rtol = options.rtol.value_or(usual_rtol);
  };
  // Central differences are best at about the cube root of the spacing.
  if (dtype == float64) {
    choose(1e-6, 1e-5, 1e-3);
    nudge = 1e-3;
    shorter = {0x1p-4, 0x1p-8, 0x1p-12};
    longer = {0x1p4, 0x1p8, 0x1p12};
  } else if (dtype == float32) {
    choose(0x1p-8, 1e-3, 1e-2);
    nudge = 0.05;
    shorter = {0x1p-2, 0x1p-4, 0x1p-6};
    longer = {0x1p2, 0x1p4};
  } else {
    choose(0x1p-3, dtype == float16 ? 0.02 : 0.1, dtype == float16 ? 0.05 : 0.1);
    nudge = 0.3;
    shorter = {0x1p-2};
    longer = {0x1p2};
  }
  if (step_is_given) longer.clear();
  least_atol = options.atol.value_or(atol / (dtype == float64 ? 1000 : dtype == float32 ? 100 : 4));
}

void Precision::scale_atol_to(double scale) { atol = std::clamp(scale / 100, least_atol, atol); }

DType coarser(DType a, DType b) { return to_real(fraction_bits(a) <= fraction_bits(b) ? a : b); }

}  // namespace retape::detail
