#pragma once

#include "division.h"
#include "edges.h"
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

struct Addcmul : Function<4, numbers, Result::promoted, 1> {
  static constexpr const char* name = "addcmul";
  static auto value(auto a, auto b, auto c, auto scale) { return a + scale * b * c; }
  static constexpr unsigned reads[] = {nothing, third | fourth, second | fourth};
  static auto d0(auto g) { return g; }
  static auto d1(auto g, auto c, auto scale) { return g * conj(c * scale); }
  static auto d2(auto g, auto b, auto scale) { return g * conj(b * scale); }
};

struct Addcdiv : Function<4, inexact, Result::promoted, 1> {
  static constexpr const char* name = "addcdiv";
  static auto value(auto a, auto b, auto c, auto scale) { return a + scale * b / c; }
  static constexpr unsigned reads[] = {nothing, third | fourth, second | third | fourth};
  static auto d0(auto g) { return g; }
  static auto d1(auto g, auto c, auto scale) { return Div::d0(g * conj(scale), c); }
  static auto d2(auto g, auto b, auto c, auto scale) { return Div::d1(g * conj(scale), b, c); }
};

struct Lerp : Function<3, inexact> {
  static constexpr const char* name = "lerp";
  static auto value(auto a, auto b, auto weight) {
    const auto gap = b - a;
    return quick_unless(
        ~(abs(gap) < infinity),
        // Starting from the nearer end makes both ends exact.
        [&] { return where(abs(weight) < 0.5, a + weight * gap, b - gap * (1 - weight)); },
        [&] { return masked_product(1 - weight, a) + masked_product(weight, b); });
  }
  static constexpr unsigned reads[] = {third, third, first | second};
  static auto d0(auto g, auto weight) { return g * conj(1 - weight); }
  static auto d1(auto g, auto weight) { return g * conj(weight); }
  static auto d2(auto g, auto a, auto b) { return g * conj(b - a); }
};

using Arithmetic = List<Add, Sub, AddScaled, Mul, Addcmul, Addcdiv, Lerp>;

}  // namespace retape::pointwise
