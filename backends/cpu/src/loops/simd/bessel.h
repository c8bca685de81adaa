#pragma once

#include "loops/portable/special_functions.h"
#include "loops/simd/math.h"

// The modified Bessel functions, by their power series on a whole vector. Large operands and the
// higher derivatives of the scaled ones take one lane at a time.

namespace retape::cpu_backend::RETAPE_ISA {

/// The n-th derivative of I0. Each lane stops by itself, so it does not depend on its neighbours.
[[gnu::noinline]] inline Doubles i0_series(int n, Doubles x, double tolerance) {
  Doubles first = n % 2 != 0 ? x : 1;
  int k = 0;
  for (; 2 * k < n; ++k) first = first * ((k + 0.5) / (k + 1));
  const Doubles square = x * x;
  Doubles sum = 1;
  for (Doubles term = 1; (term > 0).any(); ++k) {
    term = term * (square * ((k + 0.5) / ((k + 1.0) * (2 * k + 2 - n) * (2 * k + 1 - n))));
    sum = sum + term;
    term = where(term > tolerance * sum, term, 0);
  }
  return first * sum;
}

struct Bessel {
  /// The n-th derivative, to the digits of a float or of a double.
  [[gnu::noinline]] Doubles operator()(int n, Doubles x, bool for_floats) const {
    // The slope of a scaled one cancels in a few digits, which only floats can spare.
    if (is_scaled && n > (for_floats ? 1 : 0)) return by_lanes(one, Doubles(n), x);
    const double tolerance = for_floats ? 0x1p-34 : 0x1p-54;
    const auto is_near = abs(x) < 21;
    const Doubles near = where(is_near, x, 0);
    Doubles y = i0_series(order + n, near, tolerance);
    if (is_scaled && n == 1) y = y - sgn(near) * i0_series(order, near, tolerance);
    if (is_scaled) y = y * exp(-abs(near));
    if (!(~is_near).any()) return y;
    return where(is_near, y, by_lanes(one, Doubles(n), where(is_near, 0, x)));
  }

  int order;
  bool is_scaled;
  double (*one)(double n, double x);
};

}  // namespace retape::cpu_backend::RETAPE_ISA
