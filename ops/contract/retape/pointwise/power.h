#pragma once

#include "function.h"

namespace retape::pointwise {

// The gradients of pow and hypot compute the result anew: in 16 bits, the saved one has too few
// digits for the sums that broadcasting brings, and may have overflowed.

struct Pow : Function<2, numbers> {
  static constexpr const char* name = "pow";
  static constexpr bool wants_float32 = true;
  static auto value(auto a, auto b) { return pow(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) { return where(b == 0, 0, g * conj(b * pow(a, b - 1))); }
  static auto d1(auto g, auto a, auto b) {
    return g * conj(where((a == 0) & (abs(b) == b), 0, pow(a, b) * log(a)));
  }
};

struct Cube : Function<1, inexact> {
  static constexpr const char* name = "cube";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return x * x * x; }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(3 * x * x); }
};

struct Atan2 : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "atan2";
  static auto value(auto a, auto b) { return atan2(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    return where(a * a + b * b == 0, 0, g * b / (a * a + b * b));
  }
  static auto d1(auto g, auto a, auto b) { return -d0(g, b, a); }
};

struct Hypot : Function<2, floats> {
  static constexpr const char* name = "hypot";
  static auto value(auto a, auto b) { return hypot(a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) { return g * (a / hypot(a, b)); }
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
  static auto d0(auto g, auto a, auto b) { return g / conj(1 + exp(b - a)); }
  static auto d1(auto g, auto a, auto b) { return d0(g, b, a); }
};

struct Xlogy : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "xlogy";
  static auto value(auto a, auto b) { return where((a == 0) & ~isnan(b), 0, a * log(b)); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    return where((b <= 0) & ((a == 0) | (g == 0)), 0, g * log(b));
  }
  static auto d1(auto g, auto a, auto b) { return g * a / b; }
};

using Power = List<Pow, Cube, Atan2, Hypot, Logaddexp, Xlogy>;

}  // namespace retape::pointwise
