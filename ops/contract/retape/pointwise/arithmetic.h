#pragma once

#include "function.h"

namespace retape::pointwise {

struct Add : Function<2, any> {
  static constexpr const char* name = "add";
  static auto value(auto a, auto b) { return a + b; }
  static constexpr unsigned reads[] = {nothing, nothing};
  static auto d0(auto g) { return g; }
  static auto d1(auto g) { return g; }
};

struct Sub : Function<2, numbers> {
  static constexpr const char* name = "sub";
  static auto value(auto a, auto b) { return a - b; }
  static constexpr unsigned reads[] = {nothing, nothing};
  static auto d0(auto g) { return g; }
  static auto d1(auto g) { return -g; }
};

struct AddScaled : Function<3, any, Result::promoted, 1> {
  static constexpr const char* name = "add_scaled";
  static auto value(auto a, auto b, auto alpha) { return a + alpha * b; }
  static constexpr unsigned reads[] = {nothing, third};
  static auto d0(auto g) { return g; }
  static auto d1(auto g, auto alpha) { return g * conj(alpha); }
};

struct Mul : Function<2, any> {
  static constexpr const char* name = "mul";
  static auto value(auto a, auto b) { return a * b; }
  static constexpr unsigned reads[] = {second, first};
  static auto d0(auto g, auto b) { return g * conj(b); }
  static auto d1(auto g, auto a) { return g * conj(a); }
};

struct Div : Function<2, any, Result::floating> {
  static constexpr const char* name = "div";
  static auto value(auto a, auto b) { return a / b; }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto b) { return g / conj(b); }
  static auto d1(auto g, auto a, auto b) { return -g * conj(a / b / b); }
};

using Arithmetic = List<Add, Sub, AddScaled, Mul, Div>;

}  // namespace retape::pointwise
