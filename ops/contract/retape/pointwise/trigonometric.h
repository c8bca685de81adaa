#pragma once

#include "function.h"

namespace retape::pointwise {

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
  static auto d0(auto g, auto x) { return g / conj(sqrt(1 - x * x)); }
};

struct Acos : Function<1, any, Result::floating> {
  static constexpr const char* name = "acos";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return acos(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return -g / conj(sqrt(1 - x * x)); }
};

struct Atan : Function<1, any, Result::floating> {
  static constexpr const char* name = "atan";
  static auto value(auto x) { return atan(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(1 + x * x); }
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
  static auto d0(auto g, auto x) { return g / conj(sqrt(x * x + 1)); }
};

struct Acosh : Function<1, any, Result::floating> {
  static constexpr const char* name = "acosh";
  static auto value(auto x) { return acosh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(sqrt(x + 1) * sqrt(x - 1)); }
};

struct Atanh : Function<1, any, Result::floating> {
  static constexpr const char* name = "atanh";
  static auto value(auto x) { return atanh(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(1 - x * x); }
};

using Trigonometric = List<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh>;

}  // namespace retape::pointwise
