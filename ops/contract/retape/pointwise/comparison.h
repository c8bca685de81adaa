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

struct Where : Function<3, any> {
  static constexpr const char* name = "where";
  static auto value(auto a, auto b, auto condition) { return where(condition != 0, a, b); }
  static constexpr unsigned reads[] = {third, third};
  static auto d0(auto g, auto condition) { return where(condition != 0, g, 0); }
  static auto d1(auto g, auto condition) { return where(condition != 0, 0, g); }
};

using Comparison = List<Eq, Ne, Lt, Le, Gt, Ge, Where>;

}  // namespace retape::pointwise
