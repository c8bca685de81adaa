#pragma once

namespace retape::gpu {

/// The `Math` of the contract's functions of single numbers.
struct Libm {
  static double cos(double x) { return ::cos(x); }
  static double erfc(double x) { return ::erfc(x); }
  static double exp(double x) { return ::exp(x); }
  static double floor(double x) { return ::floor(x); }
  static double log(double x) { return ::log(x); }
  static double log1p(double x) { return ::log1p(x); }
  static double sqrt(double x) { return ::sqrt(x); }
};

}  // namespace retape::gpu
