#pragma once

#include "function.h"

namespace retape::pointwise {

struct Eq : Function<2, any, Result::boolean> {
  static constexpr const char* name = "eq";
  static auto value(auto a, auto b) { return a == b; }
};

struct Ne : Function<2, any, Result::boolean> {
  static constexpr const char* name = "ne";
  static auto value(auto a, auto b) { return a != b; }
};

struct Lt : Function<2, ordered, Result::boolean> {
  static constexpr const char* name = "lt";
  static auto value(auto a, auto b) { return a < b; }
};

struct Le : Function<2, ordered, Result::boolean> {
  static constexpr const char* name = "le";
  static auto value(auto a, auto b) { return a <= b; }
};

struct Gt : Function<2, ordered, Result::boolean> {
  static constexpr const char* name = "gt";
  static auto value(auto a, auto b) { return a > b; }
};

struct Ge : Function<2, ordered, Result::boolean> {
  static constexpr const char* name = "ge";
  static auto value(auto a, auto b) { return a >= b; }
};

struct Isnan : Function<1, any, Result::boolean> {
  static constexpr const char* name = "isnan";
  static auto value(auto x) { return isnan(x); }
};

struct Isinf : Function<1, any, Result::boolean> {
  static constexpr const char* name = "isinf";
  static auto value(auto x) { return isinf(x); }
};

struct Isfinite : Function<1, any, Result::boolean> {
  static constexpr const char* name = "isfinite";
  static auto value(auto x) { return ~(isnan(x) | isinf(x)); }
};

using Comparison = List<Eq, Ne, Lt, Le, Gt, Ge, Isnan, Isinf, Isfinite>;

}  // namespace retape::pointwise
