#pragma once

#include "edges.h"
#include "exponential.h"
#include "function.h"

namespace retape::pointwise {

// The gradients of pow and hypot do not read the result: in 16 bits, the saved one has too few
// digits for the sums that broadcasting brings, and may have overflowed.

struct Pow : Function<2, numbers> {
  static constexpr const char* name = "pow";
  static constexpr bool wants_float32 = true;
  static auto value(auto a, auto b) { return pow(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    // At an exponent of zero the slope is zero, but its derivative by the exponent is 1 / a. So an
    // exponent that has a gradient is masked only where that is not finite.
    const auto is_flat = unless_tracked(b, b == 0, [&] { return ~(abs(1 / a) < infinity); });
    const auto base = where(is_flat, 1, a);
    // b - 1 would lose the digits of a small exponent, and whether a huge one is odd.
    const auto divides = ((abs(b) < 0.0625) | (abs(b) > 1e6)) & (a != 0) & ~isinf(a);
    const auto power = pow(base, where(divides, b, b - 1));
    return where(is_flat, 0, g * conj(masked_product(power, b)) / conj(where(divides, base, 1)));
  }
  static auto d1(auto g, auto a, auto b) {
    // A power that vanishes does so faster than the logarithm grows.
    const auto power = pow(a, b);
    const auto is_flat = ((a == 0) & ~below_zero(b)) | (isinf(a) & (power == 0));
    return g * conj(power) * conj(log(where(is_flat, 1, a)));
  }
};

struct Cube : Function<1, inexact> {
  static constexpr const char* name = "cube";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return x * x * x; }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(x) * conj(x) * 3; }
};

/// Two legs of a right triangle as the longer one and their ratio, so that no square leaves the
/// range. At the origin the longer one is taken as 1.
template <class Value, class Mask>
struct Legs {
  Mask is_first_longer;
  Mask is_origin;
  Value longer;
  Value ratio;
};

auto legs(auto a, auto b) {
  const auto is_first_longer = abs(a) > abs(b);
  const auto is_origin = (a == 0) & (b == 0);
  const auto longer = where(is_origin, 1, where(is_first_longer, a, b));
  const auto shorter = where(is_first_longer, b, a);
  // Two infinities count as equally long.
  const auto ratio =
      where(isinf(shorter), sgn(shorter), shorter) / where(isinf(shorter), sgn(longer), longer);
  return Legs<decltype(ratio), decltype(is_origin)>{is_first_longer, is_origin, longer, ratio};
}

struct Atan2 : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "atan2";
  static auto value(auto a, auto b) { return atan2(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    const auto careful = [&] {
      const auto [is_a_longer, is_origin, longer, ratio] = legs(a, b);
      return where(is_origin, 0, g * (where(is_a_longer, ratio, 1) / (1 + ratio * ratio)) / longer);
    };
    const auto squares = a * a + b * b;
    return quick_unless((squares < 1e-30) | (squares > 1e30), [&] { return g * (b / squares); },
                        careful);
  }
  static auto d1(auto g, auto a, auto b) { return -d0(g, b, a); }
};

struct Hypot : Function<2, floats> {
  static constexpr const char* name = "hypot";
  static auto value(auto a, auto b) { return hypot(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    const auto [is_a_longer, is_origin, longer, ratio] = legs(a, b);
    const auto cosine = where(is_a_longer, 1, ratio) * sgn(longer) / sqrt(1 + ratio * ratio);
    return where(is_origin, 0, g * cosine);
  }
  static auto d1(auto g, auto a, auto b) { return d0(g, b, a); }
};

struct Logaddexp : Function<2, inexact> {
  static constexpr const char* name = "logaddexp";
  static auto value(auto a, auto b) {
    // The difference of two equal infinities would be NaN, so it is set to 0.
    const auto gap = where(a == b, 0, where(a < b, a - b, b - a));
    return where(a < b, b, a) + log1p(exp(gap));
  }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    // Equal infinities share the gradient, unless they are negative and so masked out.
    const auto is_tied = isinf(a) & (a == b);
    return where(is_tied & below_zero(a), 0, g * conj(logistic(where(is_tied, 0, a - b))));
  }
  static auto d1(auto g, auto a, auto b) { return d0(g, b, a); }
};

struct Xlogy : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "xlogy";
  static auto value(auto a, auto b) { return where((a == 0) & ~isnan(b), 0, a * log(b)); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    const auto is_masked = (b <= 0) & ((a == 0) | (g == 0));
    return where(is_masked, 0, g * log(where(is_masked, 1, b)));
  }
  static auto d1(auto g, auto a, auto b) {
    const auto is_masked = (a == 0) & (b == 0);
    return where(is_masked, 0, g * a / where(is_masked, 1, b));
  }
};

using Power = List<Pow, Cube, Atan2, Hypot, Logaddexp, Xlogy>;

}  // namespace retape::pointwise
