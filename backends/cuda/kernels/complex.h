#pragma once

#include "real.h"
#include "retape/ranges/complex_parts.h"

// The pointwise vocabulary for complex numbers. The inverse functions follow Kahan's "Branch cuts
// for complex elementary functions" (1987), which keeps the signs of zeros on the cuts.

namespace retape::gpu {

template <>
struct Value<Pair<double>> {
  using Test = Mask<Pair<double>>;

  Value(double real, double imag = 0) : raw{real, imag} {}
  Value(Pair<double> pair) : raw(pair) {}

  double x() const { return raw.real; }
  double y() const { return raw.imag; }

  friend Value operator-(Value a) { return {-a.x(), -a.y()}; }
  friend Value operator+(Value a, Value b) { return {a.x() + b.x(), a.y() + b.y()}; }
  friend Value operator-(Value a, Value b) { return {a.x() - b.x(), a.y() - b.y()}; }
  friend Value operator*(Value a, Value b) {
    return {ranges::sum_of_products(a.x(), b.x(), -a.y(), b.y()),
            ranges::sum_of_products(a.x(), b.y(), a.y(), b.x())};
  }
  // Scaled by the divisor's larger part, so that no square overflows.
  friend Value operator/(Value a, Value b) {
    if (b.x() == 0 && b.y() == 0) return {a.x() / ::fabs(b.x()), a.y() / ::fabs(b.y())};
    if (::fabs(b.x()) < ::fabs(b.y())) {
      a = {a.y(), -a.x()};
      b = {b.y(), -b.x()};
    }
    const double top = ranges::unit_for_division(a.x(), a.y());
    const double bottom = ranges::unit_for_division(b.x(), b.y());
    a = {a.x() * top, a.y() * top};
    b = {b.x() * bottom, b.y() * bottom};
    const double ratio = b.y() / b.x();
    const double scale = b.x() + b.y() * ratio;
    return {(a.x() + a.y() * ratio) / scale * (bottom / top),
            (a.y() - a.x() * ratio) / scale * (bottom / top)};
  }
  friend Test operator==(Value a, Value b) { return {a.x() == b.x() && a.y() == b.y()}; }
  friend Test operator!=(Value a, Value b) { return ~(a == b); }
  friend Test operator<(Value a, Value b) { return {a.x() < b.x()}; }
  friend Test operator>(Value a, Value b) { return {a.x() > b.x()}; }

  Pair<double> raw;
};

using Complex = Value<Pair<double>>;

inline Complex::Test isnan(Complex z) { return {::isnan(z.x()) || ::isnan(z.y())}; }
inline Complex::Test isinf(Complex z) { return {::isinf(z.x()) || ::isinf(z.y())}; }
inline Complex conj(Complex z) { return {z.x(), -z.y()}; }
inline Complex abs(Complex z) { return exact::hypot(z.x(), z.y()); }
inline Complex times_i(Complex z) { return {-z.y(), z.x()}; }
inline Complex over_i(Complex z) { return {z.y(), -z.x()}; }
inline Complex divided(Complex z, double by) { return {z.x() / by, z.y() / by}; }
inline Complex sgn(Complex z) { return (z == 0).raw ? 0 : divided(z, abs(z).x()); }

/// A product that is zero if `factor` is zero, even when `huge` has overflowed to infinity.
inline double scaled(double huge, double factor) { return factor == 0 ? factor : huge * factor; }

inline Complex sqrt(Complex z) {
  if (::isinf(z.y())) return {::fabs(z.y()), z.y()};
  if ((z == 0).raw) return {0, z.y()};
  const double larger = ::sqrt(::fabs(z.x()) / 2 + exact::hypot(z.x() / 2, z.y() / 2));
  const double other = ::fabs(z.y()) / (2 * larger);
  if (z.x() < 0) return {other, ::copysign(larger, z.y())};
  return {larger, ::copysign(other, z.y())};
}

inline Complex exp(Complex z) {
  const double size = ::exp(z.x());
  return {size * ::cos(z.y()), scaled(size, ::sin(z.y()))};
}

inline Complex expm1(Complex z) {
  const double half_sine = ::sin(z.y() / 2);
  return {::expm1(z.x()) * ::cos(z.y()) - 2 * half_sine * half_sine, ::exp(z.x()) * ::sin(z.y())};
}

inline Complex log(Complex z) { return {::log(abs(z).x()), ::atan2(z.y(), z.x())}; }

inline Complex log1p(Complex z) {
  if (!(::fabs(z.x()) < 0.5 && ::fabs(z.y()) < 0.5)) return log({1 + z.x(), z.y()});
  return {::log1p(z.x() * (2 + z.x()) + z.y() * z.y()) / 2, ::atan2(z.y(), 1 + z.x())};
}

inline Complex exp2(Complex z) { return exp({z.x() * ::log(2.0), z.y() * ::log(2.0)}); }
inline Complex log2(Complex z) { return divided(log(z), ::log(2.0)); }
inline Complex log10(Complex z) { return divided(log(z), ::log(10.0)); }

inline Complex pow(Complex a, Complex b) {
  if ((b == 0).raw) return 1;
  return (a == 0).raw && b.x() > 0 ? 0 : exp(b * log(a));
}

inline Complex sinh(Complex z) {
  return {::sinh(z.x()) * ::cos(z.y()), scaled(::cosh(z.x()), ::sin(z.y()))};
}

inline Complex cosh(Complex z) {
  return {::cosh(z.x()) * ::cos(z.y()),
          z.y() == 0 ? z.y() * ::tanh(z.x()) : ::sinh(z.x()) * ::sin(z.y())};
}

inline Complex tanh(Complex z) {
  const double cosine = ::cos(z.y());
  const double product = ::sin(z.y()) * cosine;
  if (::fabs(z.x()) > 20) return {::copysign(1.0, z.x()), 4 * product * ::exp(-2 * ::fabs(z.x()))};
  const double s = ::sinh(z.x());
  return divided({s * ::cosh(z.x()), product}, s * s + cosine * cosine);
}

inline Complex asin(Complex z) {
  const Complex below = sqrt({1 - z.x(), -z.y()});
  const Complex above = sqrt({1 + z.x(), z.y()});
  return {::atan2(z.x(), (below * above).x()), ::asinh((conj(below) * above).y())};
}

inline Complex acos(Complex z) {
  const Complex below = sqrt({1 - z.x(), -z.y()});
  const Complex above = sqrt({1 + z.x(), z.y()});
  return {2 * ::atan2(below.x(), above.x()), ::asinh((conj(above) * below).y())};
}

inline Complex acosh(Complex z) {
  const Complex turned = acos(z);
  return {::fabs(turned.y()), ::copysign(turned.x(), z.y())};
}

inline Complex atanh(Complex z) { return divided(log1p(z) - log1p(-z), 2); }
inline Complex sin(Complex z) { return over_i(sinh(times_i(z))); }
inline Complex cos(Complex z) { return cosh(times_i(z)); }
inline Complex tan(Complex z) { return over_i(tanh(times_i(z))); }
inline Complex atan(Complex z) { return over_i(atanh(times_i(z))); }
inline Complex asinh(Complex z) { return over_i(asin(times_i(z))); }

}  // namespace retape::gpu
