#pragma once

#include "edges.h"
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
  static auto d0(auto g, auto x) { return g * (1 / ln2) / conj(x); }
};

struct Log10 : Function<1, any, Result::floating> {
  static constexpr const char* name = "log10";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log10(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * (1 / ln10) / conj(x); }
};

struct Log1p : Function<1, any, Result::floating> {
  static constexpr const char* name = "log1p";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return log1p(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g / conj(x + 1); }
};

/// exp(-|x|), which a value type may overload. It is written with `where` because abs has a
/// derivative of zero at zero, which would make the higher derivatives wrong there.
auto decay(auto x) { return exp(where(below_zero(x), x, -x)); }

/// On Tensors its derivatives keep their digits where it rounds to one, unlike those of Sigmoid.
auto logistic(auto x) {
  const auto e = decay(x);
  return where(below_zero(x), e, 1) / (1 + e);
}

struct Sigmoid : Function<1, any, Result::floating> {
  static constexpr const char* name = "sigmoid";
  static auto value(auto x) { return logistic(x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * conj((1 - y) * y); }
};

/// log(x / (1 - x)), which as written would lose its digits around one half. A backend may overload
/// it.
auto log_odds(auto x) { return where(x < 0.25, log(x / (1 - x)), 2 * atanh(2 * x - 1)); }

struct Logit : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "logit";
  static auto value(auto x) { return log_odds(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    return where((x >= 0) & (x <= 1), g / x + g / (1 - x), not_a_number);
  }
};

struct ClampedLogit : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "clamped_logit";
  static auto value(auto x, auto eps) {
    return Logit::value(where(x < eps, eps, where(x > 1 - eps, 1 - eps, x)));
  }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto eps) {
    const auto is_inside = (x >= eps) & (x <= 1 - eps);
    return where(is_inside, Logit::d0(g, where(is_inside, x, 0.5)), 0);
  }
};

using Exponential = List<Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sigmoid, Logit, ClampedLogit>;

}  // namespace retape::pointwise
