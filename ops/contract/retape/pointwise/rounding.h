#pragma once

#include "function.h"

namespace retape::pointwise {

struct Floor : Function<1, reals> {
  static constexpr const char* name = "floor";
  static auto value(auto x) { return floor(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

struct Ceil : Function<1, reals> {
  static constexpr const char* name = "ceil";
  static auto value(auto x) { return ceil(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

struct Trunc : Function<1, reals> {
  static constexpr const char* name = "trunc";
  static auto value(auto x) { return trunc(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

/// Halves go to the even neighbour.
struct Round : Function<1, reals> {
  static constexpr const char* name = "round";
  static auto value(auto x) { return round(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

/// One of the two factors is a power of ten and the other is one.
struct RoundDecimals : Function<3, floats, Result::promoted, 2> {
  static constexpr const char* name = "round_decimals";
  static auto value(auto x, auto up, auto down) {
    // A number that overflows when it is scaled has no such decimals.
    return where(isinf(x * up), x, round(x * up / down) * down / up);
  }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return zeros_like(g); }
};

struct Frac : Function<1, floats> {
  static constexpr const char* name = "frac";
  static auto value(auto x) { return x - trunc(x); }
  static constexpr unsigned reads[] = {nothing};
  static auto d0(auto g) { return g; }
};

using Rounding = List<Floor, Ceil, Trunc, Round, RoundDecimals, Frac>;

}  // namespace retape::pointwise
