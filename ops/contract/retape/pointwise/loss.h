#pragma once

#include "activation.h"
#include "choice.h"
#include "exponential.h"
#include "function.h"

// The losses of single elements `x` with targets `t`.

namespace retape::pointwise {

struct MseLoss : Function<2, floats> {
  static constexpr const char* name = "mse_loss";
  static auto value(auto x, auto t) { return (x - t) * (x - t); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto x, auto t) { return g * 2 * (x - t); }
  static auto d1(auto g, auto x, auto t) { return d0(g, t, x); }
};

struct HuberLoss : Function<3, floats, Result::promoted, 1> {
  static constexpr const char* name = "huber_loss";
  static auto value(auto x, auto t, auto delta) {
    const auto gap = abs(x - t);
    return where(gap < delta, 0.5 * gap * gap, delta * (gap - 0.5 * delta));
  }
  static constexpr unsigned reads[] = {first | second | third, first | second | third};
  static auto d0(auto g, auto x, auto t, auto delta) {
    return g * Clamp::value(x - t, -delta, delta);
  }
  static auto d1(auto g, auto x, auto t, auto delta) { return d0(g, t, x, delta); }
};

/// `beta` is above zero.
struct SmoothL1Loss : Function<3, floats, Result::promoted, 1> {
  static constexpr const char* name = "smooth_l1_loss";
  static auto value(auto x, auto t, auto beta) {
    const auto gap = abs(x - t);
    return where(gap < beta, 0.5 * gap * (gap / beta), gap - 0.5 * beta);
  }
  static constexpr unsigned reads[] = {first | second | third, first | second | third};
  static auto d0(auto g, auto x, auto t, auto beta) {
    return g * Clamp::value((x - t) / beta, -1, 1);
  }
  static auto d1(auto g, auto x, auto t, auto beta) { return d0(g, t, x, beta); }
};

/// As in PyTorch, two floors keep the loss and its gradient finite at 0 and 1.
struct BinaryCrossEntropy : Function<2, floats> {
  static constexpr const char* name = "binary_cross_entropy";
  static auto value(auto x, auto t) {
    return (t - 1) * Maximum::value(log1p(-x), -100) - t * Maximum::value(log(x), -100);
  }
  static constexpr unsigned reads[] = {first | second, first};
  static auto d0(auto g, auto x, auto t) {
    return g * (x - t) / Maximum::value(x * (1 - x), 1e-12);
  }
  static auto d1(auto g, auto x) { return g * (log1p(-x) - log(x)); }
};

struct BinaryCrossEntropyWithLogits : Function<3, floats> {
  static constexpr const char* name = "binary_cross_entropy_with_logits";
  static auto value(auto x, auto t, auto pos_weight) {
    const auto positive = pos_weight * t;
    return where(x < 0, -positive, 1 - t) * x + (1 - t + positive) * log1p(decay(x));
  }
  static constexpr unsigned reads[] = {first | second | third, first | third};
  static auto d0(auto g, auto x, auto t, auto pos_weight) {
    const auto positive = pos_weight * t;
    const auto e = decay(x);
    return g * where(x < 0, (1 - t) * e - positive, 1 - t - positive * e) / (1 + e);
  }
  static auto d1(auto g, auto x, auto pos_weight) {
    return g * ((pos_weight - 1) * log1p(decay(x)) - where(x < 0, pos_weight * x, x));
  }
};

using Loss =
    List<MseLoss, HuberLoss, SmoothL1Loss, BinaryCrossEntropy, BinaryCrossEntropyWithLogits>;

}  // namespace retape::pointwise
