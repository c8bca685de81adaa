#pragma once

#include "function.h"

namespace retape::pointwise {

struct Exp : Function<1, any, Result::floating> {
  static constexpr const char* name = "exp";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return exp(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(y); }
};

struct Exp2 : Function<1, any, Result::floating> {
  static constexpr const char* name = "exp2";
  static auto value(auto x) { return exp2(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(y) * ln2; }
};

struct Expm1 : Function<1, any, Result::floating> {
  static constexpr const char* name = "expm1";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return expm1(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj(y + 1); }
};

struct Log : Function<1, any, Result::floating> {
  static constexpr const char* name = "log";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(x); }
};

struct Log2 : Function<1, any, Result::floating> {
  static constexpr const char* name = "log2";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log2(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / (conj(x) * ln2); }
};

struct Log10 : Function<1, any, Result::floating> {
  static constexpr const char* name = "log10";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log10(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / (conj(x) * ln10); }
};

struct Log1p : Function<1, any, Result::floating> {
  static constexpr const char* name = "log1p";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log1p(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(x + 1); }
};

struct Sigmoid : Function<1, any, Result::floating> {
  static constexpr const char* name = "sigmoid";
  static auto value(auto x) {
    const auto at_most_one = exp(where(x < 0, x, -x));
    return where(x < 0, at_most_one, 1) / (1 + at_most_one);
  }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj((1 - y) * y); }
};

struct Logit : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "logit";
  static auto value(auto x) {
    // The logarithm alone would lose its digits around one half.
    return where(x < 0.25, log(x / (1 - x)), 2 * atanh(2 * x - 1));
  }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    return where((x >= 0) & (x <= 1), g / (x * (1 - x)), not_a_number);
  }
};

struct ClampedLogit : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "clamped_logit";
  static auto value(auto x, auto eps) {
    return Logit::value(where(x < eps, eps, where(x > 1 - eps, 1 - eps, x)));
  }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto eps) {
    return where((x >= eps) & (x <= 1 - eps), g / (x * (1 - x)), 0);
  }
};

using Exponential = List<Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sigmoid, Logit, ClampedLogit>;

}  // namespace retape::pointwise
