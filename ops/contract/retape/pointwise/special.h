#pragma once

#include "edges.h"
#include "function.h"
#include "power.h"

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

struct Sinc : Function<1, any, Result::floating> {
  static constexpr const char* name = "sinc";
  static auto value(auto x) {
    const auto y = pi * x;
    return where(x == 0, 1, sin(where(isinf(y), 0, y)) / y);
  }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) {
    // Near zero the formula cancels, so there it is Taylor's series.
    const auto is_near = abs(x) < 1 / pi;
    const auto near = pi * where(is_near, x, 0);
    const auto square = near * near;
    auto series = 1 - square * (1.0 / 378);
    for (int k = 8; k > 0; --k) series = 1 - square * series * (1.0 / (2 * k * (2 * k + 3)));
    const auto is_infinite = isinf(pi * x);
    const auto far = where(is_near | is_infinite, 1, x);
    const auto y = pi * far;
    const auto slope = where(is_infinite, 0, (cos(y) - sin(y) / y) / far);
    return g * conj(where(is_near, near * series * (-pi / 3), slope));
  }
};

struct Entr : Function<1, ordered, Result::floating> {
  static constexpr const char* name = "entr";
  static auto value(auto x) { return where(x < 0, -infinity, where(x == 0, 0, -x * log(x))); }
  static constexpr unsigned reads[] = {first};
  static auto d0(auto g, auto x) { return -g * (1 + log(x)); }
};

struct Xlog1py : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "xlog1py";
  static auto value(auto a, auto b) { return where((a == 0) & ~isnan(b), 0, a * log1p(b)); }
  static constexpr unsigned reads[] = {first | second, first | second};
  static auto d0(auto g, auto a, auto b) {
    const auto is_masked = (b <= -1) & ((a == 0) | (g == 0));
    return where(is_masked, 0, g * log1p(where(is_masked, 0, b)));
  }
  static auto d1(auto g, auto a, auto b) { return Xlogy::d1(g, a, b + 1); }
};

// The second operand of the Bessel functions is the order of a derivative, as in polygamma.

struct I0 : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "i0";
  static auto value(auto x, auto n) { return i0_derivative(n, x); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto n) { return g * i0_derivative(n + 1, x); }
};

struct I0e : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "i0e";
  static auto value(auto x, auto n) { return i0e_derivative(n, x); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto n) { return g * i0e_derivative(n + 1, x); }
};

struct I1e : Function<2, ordered, Result::floating, 1> {
  static constexpr const char* name = "i1e";
  static auto value(auto x, auto n) { return i1e_derivative(n, x); }
  static constexpr unsigned reads[] = {first | second};
  static auto d0(auto g, auto x, auto n) { return g * i1e_derivative(n + 1, x); }
};

/// The slope of a sample of the gamma distribution by its concentration.
struct GammaSlope : Function<2, floats> {
  static constexpr const char* name = "gamma_slope";
  static auto value(auto concentration, auto x) { return gamma_slope(concentration, x); }
};

using RareSpecial = List<Sinc, Entr, Xlog1py, I0, I0e, I1e, GammaSlope>;

}  // namespace retape::pointwise
