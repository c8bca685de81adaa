#pragma once

#include "activation.h"
#include "choice.h"
#include "edges.h"
#include "exponential.h"
#include "function.h"

// The losses of single elements `x` with targets `t`. An element whose weight is zero gets a
// gradient of zero, which must stay zero where the element is infinite.

namespace retape::pointwise {

struct MseLoss : Function<2, floats> {
  static constexpr const char* name = "mse_loss";
  static auto value(auto x, auto t) { return (x - t) * (x - t); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto x, auto t) { return masked_product(g, x - t) * 2; }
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
    // Each term has its own floor, so a perfect prediction keeps its true slope.
    const auto floored = [](auto p) { return where(p < 1e-12, 1e-12, p); };
    const auto by_terms = [&] { return (1 - t) / floored(1 - x) - t / floored(x); };
    const auto spread = x * (1 - x);
    return g * quick_unless(spread < 1e-12, [&] { return (x - t) / spread; }, by_terms);
  }
  static auto d1(auto g, auto x) {
    const auto of_one = where(x == 0, -100, Maximum::value(log(where(x == 0, 1, x)), -100));
    return g * (where(x == 1, -100, log1p(-where(x == 1, 0, x))) - of_one);
  }
};

struct BinaryCrossEntropyWithLogits : Function<3, floats> {
  static constexpr const char* name = "binary_cross_entropy_with_logits";
  static auto value(auto x, auto t, auto pos_weight) {
    const auto positive = pos_weight * t;
    return masked_product(where(x < 0, -positive, 1 - t), x) + (1 - t + positive) * log1p(decay(x));
  }
  static constexpr unsigned reads[] = {first | second | third, first | third};
  static auto d0(auto g, auto x, auto t, auto pos_weight) {
    const auto positive = pos_weight * t;
    const auto e = decay(x);
    return g * where(x < 0, (1 - t) * e - positive, 1 - t - positive * e) / (1 + e);
  }
  static auto d1(auto g, auto x, auto pos_weight) {
    const auto ramp = where(x < 0, masked_product(pos_weight, x), x);
    return masked_product(g, (pos_weight - 1) * log1p(decay(x)) - ramp);
  }
};

/// `x` is a logarithm. A target of zero masks its element out.
struct KlDiv : Function<2, floats> {
  static constexpr const char* name = "kl_div";
  static auto value(auto x, auto t) { return where((t == 0) & ~isnan(x), 0, t * (log(t) - x)); }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto t) { return where(t == 0, 0, -g * t); }
  static auto d1(auto g, auto x, auto t) {
    return g * where(t == 0, 0, log(where(t == 0, 1, t)) - x + 1);
  }
};

/// Both operands are logarithms.
struct KlDivOfLogs : Function<2, floats> {
  static constexpr const char* name = "kl_div_of_logs";
  static auto gap(auto x, auto t) { return where((t == -infinity) & ~isnan(x), 0, t - x); }
  /// Only a target of -inf is zero, and not one whose exponential underflows.
  static auto weighted(auto y, auto t) { return where(isinf(y) & (exp(t) == 0), 1, exp(t)) * y; }
  static auto value(auto x, auto t) { return weighted(gap(x, t), t); }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto t) { return -g * exp(t); }
  static auto d1(auto g, auto x, auto t) { return g * weighted(gap(x, t) + 1, t); }
};

/// A weight of zero masks out even an infinite loss.
struct WeightedLoss : Function<2, numbers> {
  static constexpr const char* name = "weighted_loss";
  static auto value(auto loss, auto weight) { return masked_product(weight, loss); }
  static constexpr unsigned reads[] = {second, first | second};
  static auto d0(auto g, auto weight) { return g * conj(weight); }
  static auto d1(auto g, auto loss, auto weight) {
    return g * conj(where((weight == 0) & isinf(loss), 0, loss));
  }
};

using Loss = List<MseLoss, HuberLoss, SmoothL1Loss, BinaryCrossEntropy,
                  BinaryCrossEntropyWithLogits, KlDiv, KlDivOfLogs, WeightedLoss>;

}  // namespace retape::pointwise
