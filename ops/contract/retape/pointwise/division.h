#pragma once

#include "function.h"

namespace retape::pointwise {

// Between integers, `/` and fmod cut towards zero and never trap. The ops refuse a zero divisor.

auto signs_differ(auto rest, auto divisor) { return (rest != 0) & ((rest < 0) ^ (divisor < 0)); }

struct Div : Function<2, any, Result::floating> {
  static constexpr const char* name = "div";
  static auto value(auto a, auto b) { return a / b; }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto b) { return g / conj(b); }
  // The gradient joins before the second division, since the slope alone may be out of range.
  static auto d1(auto g, auto a, auto b) { return -g * conj(a / b) / conj(b); }
};

struct TruncDivide : Function<2, reals> {
  static constexpr const char* name = "trunc_divide";
  static auto value(auto a, auto b) { return trunc(a / b); }
  static constexpr unsigned reads[] = {nothing, nothing};
  static auto d0(auto g) { return zeros_like(g); }
  static auto d1(auto g) { return zeros_like(g); }
};

struct FloorDivide : Function<2, reals> {
  static constexpr const char* name = "floor_divide";
  static auto value(auto a, auto b) {
    // floor(a / b) is one too high where the quotient rounds up to a whole number.
    const auto rest = fmod(a, b);
    const auto truncated = round((a - rest) / b);
    const auto floored = where(signs_differ(rest, b), truncated - 1, truncated);
    return where(b == 0, a / b, where(floored == 0, 0 * (a / b), floored));
  }
  static constexpr unsigned reads[] = {nothing, nothing};
  static auto d0(auto g) { return zeros_like(g); }
  static auto d1(auto g) { return zeros_like(g); }
};

struct Fmod : Function<2, reals> {
  static constexpr const char* name = "fmod";
  static auto value(auto a, auto b) { return fmod(a, b); }
  static constexpr unsigned reads[] = {nothing, first | second};
  static auto d0(auto g) { return g; }
  static auto d1(auto g, auto a, auto b) { return -g * trunc(a / b); }
};

struct Remainder : Function<2, reals> {
  static constexpr const char* name = "remainder";
  static auto value(auto a, auto b) {
    const auto rest = fmod(a, b);
    return where(signs_differ(rest, b), rest + b, rest);
  }
  static constexpr unsigned reads[] = {nothing, first | second};
  static auto d0(auto g) { return g; }
  static auto d1(auto g, auto a, auto b) { return -g * FloorDivide::value(a, b); }
};

using Division = List<Div, TruncDivide, FloorDivide, Fmod, Remainder>;

}  // namespace retape::pointwise
