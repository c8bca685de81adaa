#pragma once

#include "edges.h"
#include "function.h"

namespace retape::pointwise {

/// Beyond this, slopes are written in 1 / x, since x * x may overflow in the narrowest dtype.
inline constexpr double far_out = 100;

/// The product keeps its digits near one, and the slope of the difference keeps them near zero.
auto one_minus_square(auto x) { return with_slopes_of((1 - x) * (1 + x), 1 - x * x); }

struct Sin : Function<1, any, Result::floating> {
  static constexpr const char* name = "sin";
  static auto value(auto x) { return sin(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(cos(x)); }
};

struct Cos : Function<1, any, Result::floating> {
  static constexpr const char* name = "cos";
  static auto value(auto x) { return cos(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * -conj(sin(x)); }
};

struct Tan : Function<1, any, Result::floating> {
  static constexpr const char* name = "tan";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return tan(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(1 + y * y); }
};

struct Asin : Function<1, any, Result::floating> {
  static constexpr const char* name = "asin";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return asin(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(sqrt(one_minus_square(x))); }
};

struct Acos : Function<1, any, Result::floating> {
  static constexpr const char* name = "acos";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return acos(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return -g / conj(sqrt(one_minus_square(x))); }
};

struct Atan : Function<1, any, Result::floating> {
  static constexpr const char* name = "atan";
  static auto value(auto x) { return atan(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto is_far = abs(x) > far_out;
    const auto careful = [&] {
      const auto t = conj(where(is_far, 1, x) / where(is_far, x, 1));
      const auto scale = where(is_far, t, 1);
      return g * scale * scale / (1 + t * t);
    };
    return quick_unless(is_far, [&] { return g / conj(1 + x * x); }, careful);
  }
};

struct Sinh : Function<1, any, Result::floating> {
  static constexpr const char* name = "sinh";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return sinh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(cosh(x)); }
};

struct Cosh : Function<1, any, Result::floating> {
  static constexpr const char* name = "cosh";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return cosh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * conj(sinh(x)); }
};

struct Tanh : Function<1, any, Result::floating> {
  static constexpr const char* name = "tanh";
  static auto value(auto x) { return tanh(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(1 - y * y); }
};

struct Asinh : Function<1, any, Result::floating> {
  static constexpr const char* name = "asinh";
  static auto value(auto x) { return asinh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto is_far = abs(x) > far_out;
    const auto careful = [&] {
      const auto scale = 1 / where(is_far, abs(x), 1);
      const auto scaled = where(is_far, sgn(x), x);
      return g * scale / conj(sqrt(scaled * scaled + scale * scale));
    };
    return quick_unless(is_far, [&] { return g / conj(sqrt(x * x + 1)); }, careful);
  }
};

struct Acosh : Function<1, any, Result::floating> {
  static constexpr const char* name = "acosh";
  static auto value(auto x) { return acosh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(sqrt(x + 1)) / conj(sqrt(x - 1)); }
};

struct Atanh : Function<1, any, Result::floating> {
  static constexpr const char* name = "atanh";
  static auto value(auto x) { return atanh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(one_minus_square(x)); }
};

using Trigonometric = List<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh>;

}  // namespace retape::pointwise
