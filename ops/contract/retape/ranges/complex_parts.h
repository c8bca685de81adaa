#pragma once

// Complex products and quotients whose steps overflow although the result does not. Every backend
// compiles this file, so it includes nothing.

namespace retape::ranges {

/// Whether `x` is neither an infinity nor a NaN.
inline bool is_finite_part(double x) { return x * 0 == 0; }

/// One part of a product: a * b + c * d.
inline double sum_of_products(double a, double b, double c, double d) {
  const double usual = a * b + c * d;
  if (is_finite_part(usual)) return usual;
  // If both parts of the product are in range, no term is more than twice too large.
  const double quarter = a / 4 * b + c / 4 * d;
  return is_finite_part(quarter) ? 4 * quarter : usual;
}

/// The power of two by which to multiply an operand of a division, so that the sum of its parts is
/// in range.
inline double unit_for_division(double real, double imaginary) {
  constexpr double large = 0x1p1022;
  return real > large || real < -large || imaginary > large || imaginary < -large ? 0.25 : 1;
}

}  // namespace retape::ranges
