// The arithmetic of complex numbers, where a vector holds several. These loops replace those from
// portable/, and their products and quotients round as those do.

#include "loops/function_loops.h"
#include "loops/simd/math.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {

#if defined(__AVX2__)
namespace {

constexpr int real_lane(int lane) { return lane & ~1; }
constexpr int imaginary_lane(int lane) { return lane | 1; }

/// The real parts are in the even lanes, and the imaginary parts in the odd ones.
struct Complexes {
  using Element = special::Parts;
  using Mask = Doubles::Mask;
  static constexpr int lanes = Doubles::lanes / 2;

  explicit Complexes(Doubles pairs) : parts(pairs) {}
  Complexes(double real) : parts(paired(real, 0)) {}

  static Complexes load(const Element* in, auto... count) {
    return Complexes(Doubles::load(&in->real, 2 * count...));
  }
  void store(Element* out, auto... count) const { parts.store(&out->real, 2 * count...); }

  static Doubles paired(Doubles real, Doubles imaginary) {
    return where(Mask{(Doubles::lane_numbers() & 1) == 0}, real, imaginary);
  }
  static Doubles swapped(Doubles x) { return x.shuffled<lane_across<1>>(); }
  /// A product that the compiler cannot fuse with a sum, so that z * conj(z) stays real.
  static Doubles rounded(Doubles a, Doubles b) { return (a * b).in_register(); }
  static Doubles fused(Doubles a, Doubles b, Doubles c) {
#pragma omp simd
    for (int i = 0; i < Doubles::lanes; ++i) c.raw[i] = __builtin_fma(a.raw[i], b.raw[i], c.raw[i]);
    return c;
  }
  static Mask is_extreme(Doubles x) { return ~((abs(x) > 1e-100) & (abs(x) < 1e100)); }

  // These three give a number in both of its lanes.
  Doubles real() const { return parts.shuffled<real_lane>(); }
  Doubles imaginary() const { return parts.shuffled<imaginary_lane>(); }
  Doubles size() const {
    const Doubles squares = rounded(parts, parts);
    const Doubles other = swapped(squares);
    const Doubles root = sqrt(squares + other);
    // A step of Newton's method takes out what the squares and their sum have rounded.
    const Doubles errors = fused(parts, parts, -squares);
    const Doubles back = rounded(root, root);
    const Mask is_larger = squares > other;
    const Doubles miss = (where(is_larger, squares, other) - back) +
                         where(is_larger, other, squares) +
                         (errors + swapped(errors) - fused(root, root, -back));
    const Doubles usual = root + miss / (2 * root);
    const Mask doubt = is_extreme(root);
    return doubt.any() ? where(doubt, hypot(real(), imaginary()), usual) : usual;
  }

  friend Complexes operator-(Complexes a) { return Complexes(-a.parts); }
  friend Complexes operator+(Complexes a, Complexes b) { return Complexes(a.parts + b.parts); }
  friend Complexes operator-(Complexes a, Complexes b) { return Complexes(a.parts - b.parts); }
  static Doubles product(Complexes a, Complexes b) {
    const Doubles across = rounded(a.imaginary(), swapped(b.parts));
    return rounded(a.real(), b.parts) + paired(-across, across);
  }
  // As ranges::sum_of_products does, it tries a quarter of a part that is not finite.
  friend Complexes operator*(Complexes a, Complexes b) {
    const Doubles usual = product(a, b);
    const Mask doubt = ~(abs(usual) < pointwise::infinity);
    if (!doubt.any()) return Complexes(usual);
    const Doubles quarter = product(Complexes(a.parts / 4), b);
    return Complexes(where(doubt & (abs(quarter) < pointwise::infinity), 4 * quarter, usual));
  }
  // Smith's method, as in C, which is left the operands that need scaling or are not finite.
  friend Complexes operator/(Complexes a, Complexes b) {
    const Mask is_steep = abs(b.real()) < abs(b.imaginary());
    const Doubles longer = where(is_steep, b.imaginary(), b.real());
    const Doubles shorter = where(is_steep, b.real(), b.imaginary());
    const Mask doubt = is_extreme(longer) | (is_extreme(shorter) & (shorter != 0)) |
                       (is_extreme(a.parts) & (a.parts != 0));
    if (doubt.any()) return divided_by_lanes(a, b);
    const Doubles ratio = shorter / longer;
    const Doubles turned = paired(swapped(a.parts), -swapped(a.parts));
    const Doubles top =
        rounded(where(is_steep, a.parts, turned), ratio) + where(is_steep, turned, a.parts);
    return Complexes(top / (rounded(shorter, ratio) + longer));
  }
  [[gnu::noinline]] static Complexes divided_by_lanes(Complexes a, Complexes b) {
    Doubles::Raw& top = a.parts.raw;
    for (int i = 0; i < Doubles::lanes; i += 2) {
      const Element ratio =
          special::divide({top[i], top[i + 1]}, {b.parts.raw[i], b.parts.raw[i + 1]});
      top[i] = ratio.real;
      top[i + 1] = ratio.imaginary;
    }
    return a;
  }
  friend Mask operator==(Complexes a, Complexes b) {
    return (a.real() == b.real()) & (a.imaginary() == b.imaginary());
  }

  friend Complexes where(Mask mask, Complexes a, Complexes b) {
    return Complexes(where(mask, a.parts, b.parts));
  }
  friend Complexes conj(Complexes a) { return Complexes(paired(a.parts, -a.parts)); }
  friend Complexes abs(Complexes a) { return Complexes(paired(a.size(), 0)); }
  friend Complexes sgn(Complexes a) { return where(a == 0, 0, Complexes(a.parts / a.size())); }

  Doubles parts;
};

}  // namespace
#endif

void add_complex_arithmetic_loops([[maybe_unused]] VectorLoops& loops) {
#if defined(__AVX2__)
  using namespace pointwise;
  add_maps<Complexes, complexes>(
      loops.complexes,
      List<Neg, Conj, Abs, Sgn, Reciprocal, Square, Add, Sub, AddScaled, Mul, Div>());
#endif
}

}  // namespace retape::cpu_backend::RETAPE_ISA
