#include <complex>

#include "portable_loops.h"
#include "vector/function_loops.h"

namespace retape::cpu_backend {
namespace {

/// The pointwise vocabulary for complex numbers, shaped as a vector of one lane.
struct Complex {
  using Element = std::complex<double>;
  static constexpr int lanes = 1;

  struct Mask {
    bool holds;

    void store(bool* out) const { *out = holds; }
    friend Mask operator&(Mask a, Mask b) { return {a.holds && b.holds}; }
    friend Mask operator|(Mask a, Mask b) { return {a.holds || b.holds}; }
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
    return Element(a.z.real() * b.z.real() - a.z.imag() * b.z.imag(),
                   a.z.real() * b.z.imag() + a.z.imag() * b.z.real());
  }
  friend Complex operator/(Complex a, Complex b) { return a.z / b.z; }
  friend Mask operator==(Complex a, Complex b) { return {a.z == b.z}; }
  friend Mask operator!=(Complex a, Complex b) { return {a.z != b.z}; }

  friend Complex where(Mask mask, Complex a, Complex b) { return mask.holds ? a : b; }
  friend Complex conj(Complex a) { return std::conj(a.z); }
  friend Complex sqrt(Complex a) { return std::sqrt(a.z); }
  friend Complex exp(Complex a) { return std::exp(a.z); }
  friend Complex log(Complex a) { return std::log(a.z); }
  friend Complex sin(Complex a) { return std::sin(a.z); }
  friend Complex cos(Complex a) { return std::cos(a.z); }
  friend Complex tanh(Complex a) { return std::tanh(a.z); }

  Element z;
};

}  // namespace

void add_complex_loops(FunctionLoops& loops) {
  baseline::add_function_loops<Complex, pointwise::complexes>(loops);
}

}  // namespace retape::cpu_backend
