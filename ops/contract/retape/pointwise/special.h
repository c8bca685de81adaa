#pragma once

#include "edges.h"
#include "function.h"

namespace retape::pointwise {

struct Erf : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "erf";
  static auto value(auto x) { return erf(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    const auto near = where(isinf(x), tail_end, x);
    return g * (2 / sqrt_pi) * exp(-near * near);
  }
};

struct Erfc : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "erfc";
  static auto value(auto x) { return erfc(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return -Erf::d0(g, x); }
};

struct Erfinv : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "erfinv";
  static constexpr bool wants_float32 = true;
  static auto value(auto x) { return erfinv(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    // Computed again, because exp would magnify the rounding error of a saved 16-bit result.
    const auto y = erfinv(x);
    return g * (sqrt_pi / 2) * exp(y * y);
  }
};

struct Lgamma : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "lgamma";
  static auto value(auto x) { return lgamma(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * digamma(x); }
};

struct Digamma : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "digamma";
  static auto value(auto x) { return digamma(x); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return g * polygamma(1, x); }
};

struct Polygamma : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "polygamma";
  static auto value(auto x, auto n) { return polygamma(n, x); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto n) { return g * polygamma(n + 1, x); }
};

using Special = List<Erf, Erfc, Erfinv, Lgamma, Digamma, Polygamma>;

}  // namespace retape::pointwise
