#pragma once

#include <cmath>

namespace retape::cpu_backend {

/// The `Math` of the contract's functions of single numbers.
struct Libm {
  static double cos(double x) { return std::cos(x); }
  static double erfc(double x) { return std::erfc(x); }
  static double exp(double x) { return std::exp(x); }
  static double floor(double x) { return std::floor(x); }
  static double log(double x) { return std::log(x); }
  static double log1p(double x) { return std::log1p(x); }
  static double sqrt(double x) { return std::sqrt(x); }
};

}  // namespace retape::cpu_backend
