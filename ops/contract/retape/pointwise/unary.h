#pragma once

#include "function.h"

namespace retape::pointwise {

struct Neg : Function<1, numbers> {
  static constexpr const char* name = "neg";
  static auto value(auto x) { return -x; }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return -g; }
};

struct Conj : Function<1, complexes> {
  static constexpr const char* name = "conj";
  static auto value(auto x) { return conj(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return conj(g); }
};

struct Abs : Function<1, numbers, Result::real> {
  static constexpr const char* name = "abs";
  static auto value(auto x) { return abs(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * sgn(x); }
};

struct Sign : Function<1, ordered> {
  static constexpr const char* name = "sign";
  static auto value(auto x) { return sgn(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

struct Sgn : Function<1, complexes> {
  static constexpr const char* name = "sgn";
  static auto value(auto x) { return sgn(x); }
  static constexpr unsigned reads[] = {first | result};
  static auto d0(auto g, auto x, auto y) {
    return where(x == 0, 0, (g - y * y * conj(g)) / (2 * abs(x)));
  }
};

struct Angle : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "angle";
  static auto value(auto x) { return where(x < 0, pi, where(x >= 0, 0, x)); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

struct Reciprocal : Function<1, any, Result::floating> {
  static constexpr const char* name = "reciprocal";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return 1 / x; }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return -g * conj(y) * conj(y); }
};

struct Square : Function<1, numbers> {
  static constexpr const char* name = "square";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return x * x; }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(x) * 2; }
};

struct Sqrt : Function<1, any, Result::floating> {
  static constexpr const char* name = "sqrt";
  static auto value(auto x) { return sqrt(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g / conj(2 * y); }
};

struct Rsqrt : Function<1, any, Result::floating> {
  static constexpr const char* name = "rsqrt";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return 1 / sqrt(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return -0.5 * g * conj(y) * conj(y) * conj(y); }
};

struct NanToNum : Function<4, floats, Result::promoted, 3> {
  static constexpr const char* name = "nan_to_num";
  static auto value(auto x, auto nan, auto posinf, auto neginf) {
    return where(isnan(x), nan, where(isinf(x), where(x > 0, posinf, neginf), x));
  }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return where(isnan(x) | isinf(x), 0, g); }
};

using Unary = List<Neg, Conj, Abs, Sign, Sgn, Angle, Reciprocal, Square, Sqrt, Rsqrt, NanToNum>;

}  // namespace retape::pointwise
