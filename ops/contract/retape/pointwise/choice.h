#pragma once

#include "function.h"

namespace retape::pointwise {

struct Where : Function<3, any> {
  static constexpr const char* name = "where";
  static auto value(auto a, auto b, auto condition) { return where(condition != 0, a, b); }
  static constexpr unsigned reads[] = {third, third};
  static auto d0(auto g, auto condition) { return where(condition != 0, g, 0); }
  static auto d1(auto g, auto condition) { return where(condition != 0, 0, g); }
};

/// NaN wins, and equal operands share the gradient.
struct Maximum : Function<2, ordered> {
  static constexpr const char* name = "maximum";
  static auto value(auto a, auto b) { return where((a > b) | isnan(a), a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) { return where(a == b, g / 2, where(a < b, 0, g)); }
  static auto d1(auto g, auto a, auto b) { return d0(g, b, a); }
};

struct Minimum : Function<2, ordered> {
  static constexpr const char* name = "minimum";
  static auto value(auto a, auto b) { return where((a < b) | isnan(a), a, b); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) { return Maximum::d1(g, a, b); }
  static auto d1(auto g, auto a, auto b) { return Maximum::d0(g, a, b); }
};

/// When the bounds are plain numbers, an element that equals a bound gets no gradient.
struct ClampMin : Function<2, ordered> {
  static constexpr const char* name = "clamp_min";
  static auto value(auto x, auto low) { return Maximum::value(x, low); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto low) { return where(x > low, g, 0); }
};

struct ClampMax : Function<2, ordered> {
  static constexpr const char* name = "clamp_max";
  static auto value(auto x, auto high) { return Minimum::value(x, high); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto high) { return where(x < high, g, 0); }
};

struct Clamp : Function<3, reals> {
  static constexpr const char* name = "clamp";
  static auto value(auto x, auto low, auto high) {
    return Minimum::value(Maximum::value(x, low), high);
  }
  static constexpr unsigned reads[] = {first | second | third};
  static auto d0(auto g, auto x, auto low, auto high) {
    return where((x > low) & (x < high), g, 0);
  }
};

/// When the bounds are tensors, an element that equals a bound shares the gradient with it.
struct ClampMinTensor : Maximum {
  static constexpr const char* name = "clamp_min_tensor";
};

struct ClampMaxTensor : Minimum {
  static constexpr const char* name = "clamp_max_tensor";
};

struct ClampTensor : Clamp {
  static constexpr const char* name = "clamp_tensor";
  static constexpr unsigned reads[] = {first | second | third, first | second | third,
                                       first | second | third};
  static auto d0(auto g, auto x, auto low, auto high) {
    const auto is_tied = ((x == low) | (x == high)) & (low < high);
    return where((x < low) | (x > high), 0, where(is_tied, g / 2, g));
  }
  static auto d1(auto g, auto x, auto low, auto high) {
    return where((x == low) & (low < high), g / 2, where((x < low) & (low <= high), g, 0));
  }
  static auto d2(auto g, auto x, auto low, auto high) {
    const auto is_chosen = (high < low) | ((x > high) & (low <= high));
    return where((x == high) & (low < high), g / 2, where(is_chosen, g, 0));
  }
};

using Choice = List<Where, Maximum, Minimum, ClampMin, ClampMax, Clamp, ClampMinTensor,
                    ClampMaxTensor, ClampTensor>;

}  // namespace retape::pointwise
