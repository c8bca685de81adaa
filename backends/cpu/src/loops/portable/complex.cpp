#include <cmath>
#include <complex>

#include "loops/function_loops.h"
#include "loops/portable/portable.h"
#include "loops/portable/special_functions.h"
#include "retape/ranges/complex_parts.h"

namespace retape::cpu_backend {

/// The pointwise vocabulary for complex numbers, shaped as a vector of one lane.
struct Complex {
  using Element = std::complex<double>;
  static constexpr int lanes = 1;

  struct Mask {
    bool holds;

    void store(bool* out) const { *out = holds; }
    bool any() const { return holds; }
    friend Mask operator&(Mask a, Mask b) { return {a.holds && b.holds}; }
    friend Mask operator|(Mask a, Mask b) { return {a.holds || b.holds}; }
    friend Mask operator^(Mask a, Mask b) { return {a.holds != b.holds}; }
    friend Mask operator~(Mask a) { return {!a.holds}; }
  };

  Complex(double real) : z(real) {}
  Complex(Element value) : z(value) {}
  static Complex load(const Element* in) { return *in; }
  void store(Element* out) const { *out = z; }

  friend Complex operator-(Complex a) { return -a.z; }
  friend Complex operator+(Complex a, Complex b) { return a.z + b.z; }
  friend Complex operator-(Complex a, Complex b) { return a.z - b.z; }
  // Spelled out, since C's product recovers infinities from NaN and PyTorch's does not.
  friend Complex operator*(Complex a, Complex b) {
    return Element(ranges::sum_of_products(a.z.real(), b.z.real(), -a.z.imag(), b.z.imag()),
                   ranges::sum_of_products(a.z.real(), b.z.imag(), a.z.imag(), b.z.real()));
  }
  friend Complex operator/(Complex a, Complex b) {
    const special::Parts ratio =
        special::divide({a.z.real(), a.z.imag()}, {b.z.real(), b.z.imag()});
    return Element(ratio.real, ratio.imaginary);
  }
  friend Mask operator==(Complex a, Complex b) { return {a.z == b.z}; }
  friend Mask operator!=(Complex a, Complex b) { return {a.z != b.z}; }
  friend Mask operator<(Complex a, Complex b) { return {a.z.real() < b.z.real()}; }
  friend Mask operator>(Complex a, Complex b) { return b < a; }

  friend Complex where(Mask mask, Complex a, Complex b) { return mask.holds ? a : b; }
  friend Mask isnan(Complex a) { return {std::isnan(a.z.real()) || std::isnan(a.z.imag())}; }
  friend Mask isinf(Complex a) { return {std::isinf(a.z.real()) || std::isinf(a.z.imag())}; }
  friend Complex conj(Complex a) { return std::conj(a.z); }
  friend Complex abs(Complex a) { return std::abs(a.z); }
  friend Complex sqrt(Complex a) { return std::sqrt(a.z); }
  friend Complex exp(Complex a) { return std::exp(a.z); }
  friend Complex log(Complex a) { return std::log(a.z); }
  friend Complex sin(Complex a) { return std::sin(a.z); }
  friend Complex cos(Complex a) { return std::cos(a.z); }
  friend Complex tan(Complex a) { return std::tan(a.z); }
  friend Complex asin(Complex a) { return std::asin(a.z); }
  friend Complex acos(Complex a) { return std::acos(a.z); }
  friend Complex atan(Complex a) { return std::atan(a.z); }
  friend Complex sinh(Complex a) { return std::sinh(a.z); }
  friend Complex cosh(Complex a) { return std::cosh(a.z); }
  friend Complex tanh(Complex a) { return std::tanh(a.z); }
  friend Complex asinh(Complex a) { return std::asinh(a.z); }
  friend Complex acosh(Complex a) { return std::acosh(a.z); }
  friend Complex atanh(Complex a) { return std::atanh(a.z); }
  friend Complex sgn(Complex a) { return a.z == 0.0 ? Element() : a.z / std::abs(a.z); }
  friend Complex exp2(Complex a) { return std::exp(a.z * pointwise::ln2); }
  friend Complex log2(Complex a) { return std::log(a.z) / pointwise::ln2; }
  friend Complex log10(Complex a) { return std::log(a.z) / pointwise::ln10; }
  friend Complex pow(Complex a, Complex b) { return b.z == 0.0 ? Element(1) : std::pow(a.z, b.z); }

  // These two avoid forming 1 + z or exp(z) - 1, which would lose the digits of a small z.
  friend Complex expm1(Complex a) {
    const double x = a.z.real();
    const double y = a.z.imag();
    const double half_sine = std::sin(y / 2);
    return Element(std::expm1(x) * std::cos(y) - 2 * half_sine * half_sine,
                   std::exp(x) * std::sin(y));
  }
  friend Complex log1p(Complex a) {
    const double x = a.z.real();
    const double y = a.z.imag();
    if (!(std::abs(x) < 0.5 && std::abs(y) < 0.5)) return std::log(a.z + 1.0);
    return Element(std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x));
  }

  Element z;
};

void add_complex_loops(FunctionLoops& loops) {
  baseline::add_function_loops<Complex, pointwise::complexes>(loops);
}

}  // namespace retape::cpu_backend
