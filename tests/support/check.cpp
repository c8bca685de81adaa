#include "support/check.h"

#include <cmath>
#include <complex>

namespace retape::testing {
namespace {

bool agree(double actual, double expected, double allowed) {
  if (std::isnan(expected)) return std::isnan(actual);
  return actual == expected || (std::isfinite(expected) && std::abs(actual - expected) <= allowed);
}

template <class T, class Agree>
std::string first_difference(const Tensor& actual, const Tensor& expected, const Agree& agrees) {
  const std::vector<T> got = actual.to_vector<T>();
  const std::vector<T> wanted = expected.to_vector<T>();
  for (size_t i = 0; i < got.size(); ++i) {
    if (agrees(got[i], wanted[i])) continue;
    return fmt::format("element {} is {}, not {}, in {}", i, Scalar(got[i]), Scalar(wanted[i]),
                       actual);
  }
  return "";
}

}  // namespace

std::string mismatch(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (!actual.defined()) return "the tensor is undefined";
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return fmt::format("got {} of {}, not {} of {}", actual.shape(), actual.dtype(),
                       expected.shape(), expected.dtype());
  }
  if (!is_inexact(actual.dtype())) {
    return first_difference<int64_t>(actual, expected, [](int64_t a, int64_t b) { return a == b; });
  }
  using Complex = std::complex<double>;
  return first_difference<Complex>(actual, expected, [&](Complex a, Complex b) {
    const double allowed = tolerance.atol + tolerance.rtol * std::abs(b);
    return agree(a.real(), b.real(), allowed) && agree(a.imag(), b.imag(), allowed);
  });
}

}  // namespace retape::testing
