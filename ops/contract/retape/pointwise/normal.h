#pragma once

#include "activation.h"
#include "edges.h"
#include "function.h"
#include "tails.h"

// Functions of the standard normal distribution.

namespace retape::pointwise {

auto normal_density(auto x) {
  const auto near = where(abs(x) > tail_end, tail_end, x);
  return (1 / (sqrt2 * sqrt_pi)) * exp(-0.5 * near * near);
}

struct Ndtr : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "ndtr";
  static auto value(auto x) { return normal_cdf(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * normal_density(x); }
};

struct Ndtri : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "ndtri";
  static auto value(auto p) {
    return quick_unless(
        p < scalar::rare, [&] { return sqrt2 * erfinv(2 * p - 1); },
        [&] { return rare_quantile(p); });
  }
  static constexpr unsigned reads[] = {result};
  static auto d0(auto g, auto y) { return g * (sqrt2 * sqrt_pi) * exp(0.5 * y * y); }
};

struct LogNdtr : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "log_ndtr";
  static auto value(auto x) { return log_normal_cdf(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto is_left = x < -2;
    const auto middle = where(is_left, 0, x);
    auto usual = normal_density(middle) / normal_cdf(middle);
    // On the left the density cancels from that ratio, and far out only its asymptote remains.
    const auto careful = [&] {
      const auto is_far = x < -1e9;
      const auto scaled = erfcx_derivative(0, where(is_left & ~is_far, x, -2) * (-1 / sqrt2));
      return where(is_far, -x, where(is_left, (sqrt2 / sqrt_pi) / scaled, usual));
    };
    return g * quick_unless(is_left, [&] { return usual; }, careful);
  }
};

/// The second operand is the order of a derivative, as in polygamma.
struct Erfcx : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "erfcx";
  static auto value(auto x, auto n) { return erfcx_derivative(n, x); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto n) { return g * erfcx_derivative(n + 1, x); }
};

using NormalTails = List<Ndtr, Ndtri, LogNdtr, Erfcx>;

}  // namespace retape::pointwise
