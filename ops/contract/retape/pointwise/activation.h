#pragma once

#include "edges.h"
#include "exponential.h"
#include "function.h"

// No exponential here gets a positive argument: an overflow, even in the arm of a `where` that is
// not chosen, would put NaN in a higher derivative.

namespace retape::pointwise {

inline constexpr double sqrt2 = 1.41421356237309504880;

// A value type may overload these two.
auto bell_curve_times(auto x) {
  const auto near = without_tails(x);
  return near * exp(-0.5 * near * near);
}
auto normal_cdf(auto x) { return 0.5 * erfc(x * (-1 / sqrt2)); }

auto sigmoid_slope(auto x) {
  const auto e = decay(x);
  return e / ((1 + e) * (1 + e));
}

/// log(1 + exp(x))
auto soft_ramp(auto x) { return where(x < 0, 0, x) + log1p(decay(x)); }

struct Relu : Function<1, reals> {
  static constexpr const char* name = "relu";
  // With the comparison this way round, a NaN fails it and so passes through unchanged.
  static auto value(auto x) { return where(x < 0, 0, x); }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return where(y <= 0, 0, g); }
};

struct LeakyRelu : Function<2, floats, Result::promoted, 1> {
  static constexpr const char* name = "leaky_relu";
  static auto value(auto x, auto slope) { return where(x > 0, x, x * slope); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto slope) { return where(x > 0, g, g * slope); }
};

struct Prelu : LeakyRelu {
  static constexpr const char* name = "prelu";
  static constexpr int parameters = 0;
  static constexpr unsigned reads[] = {first | second, first};
  static auto d1(auto g, auto x) { return where(x > 0, 0, g * where(x > 0, 0, x)); }
};

struct Elu : Function<2, floats, Result::promoted, 1> {
  static constexpr const char* name = "elu";
  static auto value(auto x, auto alpha) { return where(x > 0, x, alpha * expm1(x)); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto alpha) {
    return where(x > 0, g, g * alpha * exp(where(x > 0, 0, x)));
  }
};

struct Selu : Function<1, floats> {
  static constexpr const char* name = "selu";
  static constexpr double alpha = 1.67326324235437728482;
  static constexpr double scale = 1.05070098735548049342;
  static auto value(auto x) { return scale * Elu::value(x, alpha); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return scale * Elu::d0(g, x, alpha); }
};

struct Gelu : Function<1, floats> {
  static constexpr const char* name = "gelu";
  static auto value(auto x) { return without_left_tail(x) * normal_cdf(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    return g * (normal_cdf(x) + (1 / (sqrt2 * sqrt_pi)) * bell_curve_times(x));
  }
};

/// (1 + tanh(u)) / 2 is computed as sigmoid(2u), which keeps its digits below zero.
struct GeluTanh : Function<1, floats> {
  static constexpr const char* name = "gelu_tanh";
  static constexpr double linear = 2 * sqrt2 / sqrt_pi;
  static constexpr double cubic = 0.044715 * linear;
  static auto gate(auto x) { return x * (linear + cubic * x * x); }
  static auto value(auto x) { return without_left_tail(x) * logistic(gate(x)); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto unbounded) {
    // Further out the slope is exactly 0 or 1, and the cube could overflow.
    const auto x = where(unbounded < -30, -30, where(unbounded > 30, 30, unbounded));
    const auto e = decay(gate(x));
    const auto share = 1 / (1 + e);
    return g * share * (where(x < 0, e, 1) + e * share * x * (linear + 3 * cubic * x * x));
  }
};

struct Silu : Function<1, inexact> {
  static constexpr const char* name = "silu";
  static auto value(auto x) { return without_left_tail(x) * logistic(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto e = decay(x);
    const auto share = 1 / (1 + e);
    return g * conj(share * (where(x < 0, e, 1) + e * share * without_tails(x)));
  }
};

/// tanh(log(1 + exp(x))) is a ratio of two quadratics in exp(-|x|).
struct Mish : Function<1, floats> {
  static constexpr const char* name = "mish";
  static auto top(auto x, auto e) { return where(x < 0, e * (e + 2), 1 + 2 * e); }
  static auto bottom(auto x, auto e) { return top(x, e) + where(x < 0, 2, 2 * e * e); }
  static auto value(auto x) {
    const auto e = decay(x);
    return without_left_tail(x) * (top(x, e) / bottom(x, e));
  }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto e = decay(x);
    const auto share = 1 / bottom(x, e);
    // Above zero the ratio's slope is taken from its distance to one, where nothing cancels.
    const auto ratio = top(x, e) * share;
    const auto gate = with_slopes_of(ratio, where(x < 0, ratio, 1 - 2 * e * e * share));
    return g * (gate + where(x < 0, e, e * e) * without_tails(x) * 4 * (1 + e) * share * share);
  }
};

struct Softplus : Function<3, floats, Result::promoted, 2> {
  static constexpr const char* name = "softplus";
  static constexpr bool wants_float32 = true;
  static auto value(auto x, auto beta, auto threshold) {
    return where(x * beta > threshold, x, soft_ramp(x * beta) / beta);
  }
  static constexpr unsigned reads[] = {first | second | third};
  static auto d0(auto g, auto x, auto beta, auto threshold) {
    return where(x * beta > threshold, g, g * logistic(x * beta));
  }
};

struct Logsigmoid : Function<1, floats> {
  static constexpr const char* name = "logsigmoid";
  static auto value(auto x) { return -soft_ramp(-x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * logistic(-x); }
};

struct Hardsigmoid : Function<1, floats> {
  static constexpr const char* name = "hardsigmoid";
  static auto value(auto x) { return where(x <= -3, 0, where(x >= 3, 1, (x + 3) * (1.0 / 6))); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return where((x > -3) & (x < 3), g * (1.0 / 6), 0); }
};

struct Hardswish : Function<1, floats> {
  static constexpr const char* name = "hardswish";
  static auto value(auto x) { return without_left_tail(x) * Hardsigmoid::value(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    return where(x <= -3, 0, where(x >= 3, g, g * ((without_tails(x) + 1.5) * (1.0 / 3))));
  }
};

struct Glu : Function<2, floats> {
  static constexpr const char* name = "glu";
  static auto value(auto x, auto gate) { return x * logistic(gate); }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto gate) { return g * logistic(gate); }
  static auto d1(auto g, auto x, auto gate) { return g * (x * sigmoid_slope(gate)); }
};

/// `kept` is the random mask of ones and zeros, which the caller generates.
struct Dropout : Function<3, floats, Result::promoted, 2> {
  static constexpr const char* name = "dropout";
  static auto value(auto x, auto kept, auto scale) { return x * (kept * scale); }
  static constexpr unsigned reads[] = {second | third};
  static auto d0(auto g, auto kept, auto scale) { return value(g, kept, scale); }
};

using Activation = List<Relu, LeakyRelu, Prelu, Elu, Selu, Gelu, GeluTanh, Silu, Mish, Softplus,
                        Logsigmoid, Hardsigmoid, Hardswish, Glu>;

}  // namespace retape::pointwise
