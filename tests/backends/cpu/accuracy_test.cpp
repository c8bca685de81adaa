// Holds vector maths to 4 ULP over the whole range, against libm in long double.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "support/check.h"

namespace {

using Wide = long double;

struct Function {
  const char* name;
  rt::Tensor (*ours)(const rt::Tensor&);
  Wide (*reference)(Wide);
};

#define SAME_AS_LIBM(name) {#name, rt::name, [](Wide x) { return std::name(x); }}

// Bisection knows nothing of the method under test.
Wide erfinv(Wide x) {
  const Wide target = std::abs(x);
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  Wide low = target / 2;
  Wide high = target * 7;
  for (int round = 0; round < 66; ++round) {
    const Wide middle = (low + high) / 2;
    const bool short_of = target < 0.5 ? std::erf(middle) < target : std::erfc(middle) > 1 - target;
    (short_of ? low : high) = middle;
  }
  return std::copysign(low, x);
}

const Function functions[] = {
    SAME_AS_LIBM(sqrt),
    SAME_AS_LIBM(exp),
    SAME_AS_LIBM(exp2),
    SAME_AS_LIBM(expm1),
    SAME_AS_LIBM(log),
    SAME_AS_LIBM(log2),
    SAME_AS_LIBM(log10),
    SAME_AS_LIBM(log1p),
    SAME_AS_LIBM(sin),
    SAME_AS_LIBM(cos),
    SAME_AS_LIBM(tan),
    SAME_AS_LIBM(asin),
    SAME_AS_LIBM(acos),
    SAME_AS_LIBM(atan),
    SAME_AS_LIBM(sinh),
    SAME_AS_LIBM(cosh),
    SAME_AS_LIBM(tanh),
    SAME_AS_LIBM(asinh),
    SAME_AS_LIBM(acosh),
    SAME_AS_LIBM(atanh),
    SAME_AS_LIBM(erf),
    SAME_AS_LIBM(erfc),
    SAME_AS_LIBM(lgamma),
    SAME_AS_LIBM(floor),
    SAME_AS_LIBM(ceil),
    SAME_AS_LIBM(trunc),
    {"round", [](const rt::Tensor& x) { return rt::round(x); },
     [](Wide x) { return std::rint(x); }},
    {"erfinv", rt::erfinv, erfinv},
    {"rsqrt", rt::rsqrt, [](Wide x) { return 1 / std::sqrt(x); }},
    {"sigmoid", rt::sigmoid, [](Wide x) { return 1 / (1 + std::exp(-x)); }},
    {"logit", [](const rt::Tensor& x) { return rt::logit(x); },
     [](Wide x) { return x < 0.25 ? std::log(x / (1 - x)) : std::log1p((2 * x - 1) / (1 - x)); }},
};

Wide sigmoid(Wide x) { return 1 / (1 + std::exp(-x)); }
Wide softplus(Wide x) { return std::fmax(x, 0) + std::log1p(std::exp(-std::abs(x))); }
Wide gelu_gate(Wide x) {
  return std::sqrt(8 / std::numbers::pi_v<Wide>) * (x + 0.044715L * x * x * x);
}

struct Activation : Function {
  double limit = 4;  ///< in ULP
  /// How far the function magnifies the roundings of what it passes to exp or erfc.
  Wide (*magnifies)(Wide x, bool in_float) = nullptr;
};

const Activation activations[] = {
    {{"elu", [](const rt::Tensor& x) { return rt::elu(x); },
      [](Wide x) { return x > 0 ? x : std::expm1(x); }}},
    {{"silu", rt::silu, [](Wide x) { return x * sigmoid(x); }}},
    {{"mish", rt::mish, [](Wide x) { return x * std::tanh(softplus(x)); }}, 6},
    {{"softplus", [](const rt::Tensor& x) { return rt::softplus(x, {.threshold = 100}); },
      softplus}},
    {{"logsigmoid", rt::logsigmoid, [](Wide x) { return -softplus(-x); }}},
    {{"hardswish", rt::hardswish, [](Wide x) { return x * std::clamp<Wide>(x + 3, 0, 6) / 6; }}},
    {{"gelu", [](const rt::Tensor& x) { return rt::gelu(x); },
      [](Wide x) { return x * std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2; }},
     8,
     [](Wide x, bool in_float) { return x < 0 && !in_float ? x * x / 2 : 0; }},
    {{"gelu_tanh",
      [](const rt::Tensor& x) { return rt::gelu(x, {.approximate = rt::GeluApproximation::tanh}); },
      [](Wide x) { return x * sigmoid(gelu_gate(x)); }},
     4,
     [](Wide x, bool /*in_float*/) { return x < 0 ? -gelu_gate(x) : 0; }},
};

struct Function2 {
  const char* name;
  rt::Tensor (*ours)(const rt::Operand&, const rt::Operand&);
  Wide (*reference)(Wide, Wide);
};

#define SAME_AS_LIBM2(name) {#name, rt::name, [](Wide a, Wide b) { return std::name(a, b); }}

const Function2 functions_of_two[] = {SAME_AS_LIBM2(pow), SAME_AS_LIBM2(atan2),
                                      SAME_AS_LIBM2(hypot), SAME_AS_LIBM2(fmod)};

/// Every exponent of T, then the ranges where functions bend or overflow, then the special values.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int count = 12000;
  std::vector<T> values;
  for (uint64_t i = 1; i <= count; ++i) {
    const uint64_t spread = i * 0x9E3779B97F4A7C15ULL;
    values.push_back(std::bit_cast<T>(static_cast<Bits>(spread >> (64 - 8 * sizeof(T)))));
    const double unit = std::ldexp(static_cast<double>(std::bit_cast<int64_t>(spread)), -63);
    for (const double reach : {1.0, 8.0, sizeof(T) == 4 ? 110.0 : 760.0})
      values.push_back(unit * reach);
    if (i % 8 == 0)
      values.push_back(1 + std::ldexp(unit, -static_cast<int>(i / 8 % Limits::digits)));
  }
  for (const T special : {T(0), T(0.5), T(1), T(2), Limits::denorm_min(), Limits::min(),
                          Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {special, -special});
  }
  return values;
}

template <class T>
double ulps(T actual, Wide exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(actual) || std::isnan(exact))
    return std::isnan(actual) == std::isnan(exact) ? 0 : INFINITY;
  if (actual == static_cast<T>(exact) && std::isinf(actual)) return 0;
  if (std::isinf(exact)) return INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::abs(actual - exact) /
                             std::ldexp(1.0L, exponent - Limits::digits + 1));
}

template <class T, class Exact>
void check_ulps(const char* name, const rt::Tensor& results, const std::vector<T>& x,
                const Exact& exact) {
  const T* actual = results.data_ptr<T>();
  double worst = 0;
  size_t at = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double error = ulps(actual[i], exact(i));
    if (error <= worst) continue;
    worst = error;
    at = i;
  }
  CHECK_MESSAGE(worst <= 4, fmt::format("ULP {} {} {:.2f}: {} gives {}", name, results.dtype(),
                                        worst, x[at], actual[at]));
}

}  // namespace

TEST_CASE_TEMPLATE("vector maths is within 4 ULP", T, float, double) {
  const std::vector<T> x = arguments<T>();
  for (const Function& function : functions) {
    check_ulps(function.name, function.ours(rt::tensor(x)), x,
               [&](size_t i) { return function.reference(x[i]); });
  }

  std::vector<T> a = x;
  std::vector<T> b;
  for (size_t i = 0; i < x.size(); ++i) b.push_back(x[i * 7919 % x.size()]);
  for (auto left = x.end() - 18; left != x.end(); ++left) {
    a.insert(a.end(), 18, *left);
    b.insert(b.end(), x.end() - 18, x.end());
  }
  for (const Function2& function : functions_of_two) {
    check_ulps(function.name, function.ours(rt::tensor(a), rt::tensor(b)), a,
               [&](size_t i) { return function.reference(a[i], b[i]); });
  }
}

TEST_CASE_TEMPLATE("activations are within a few ULP, or as close as their tails allow", T, float,
                   double) {
  const std::vector<T> x = arguments<T>();
  for (const Activation& function : activations) {
    const std::vector<T> actual = function.ours(rt::tensor(x)).template to_vector<T>();
    double worst = 0;
    size_t at = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      // The limit at -inf is taken far out, where the formula has no product of infinity and zero.
      const Wide at_x = function.reference(x[i]);
      const Wide exact = std::isnan(at_x) && x[i] < 0 ? function.reference(-1e6) : at_x;
      // A factor of the result may be subnormal before the result is.
      if (std::abs(actual[i] - exact) < std::numeric_limits<T>::min()) continue;
      double error = ulps(actual[i], exact);
      if (function.magnifies && std::isfinite(x[i])) {
        error /= static_cast<double>(1 + function.magnifies(x[i], sizeof(T) == 4));
      }
      if (error <= worst) continue;
      worst = error;
      at = i;
    }
    CHECK_MESSAGE(worst <= function.limit, fmt::format("ULP {} {:.2f}: {} gives {}", function.name,
                                                       worst, x[at], actual[at]));
  }
}

TEST_CASE("the gamma functions of floats are those of doubles, rounded") {
  std::vector<float> x = arguments<float>();
  // Their zeros and poles, where the quick sums cancel.
  for (const float centre : {1.0F, 2.0F, 1.4616321F, -0.504083F, -2.4570247F, -3.0F, -7.5F}) {
    for (int i = -2000; i <= 2000; ++i)
      x.push_back(centre + static_cast<float>(i * std::abs(i)) * 1e-8F);
  }
  for (const int order : {-1, 0, 1, 2, 5, 16, 17}) {
    const auto function = [&](const rt::Tensor& t) {
      return order < 0 ? t.lgamma() : t.polygamma(order);
    };
    const auto actual = function(rt::tensor(x)).to_vector<float>();
    const auto exact = function(rt::tensor(x).to(rt::float64)).to_vector<double>();
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) worst = std::max(worst, ulps(actual[i], exact[i]));
    CHECK_MESSAGE(worst <= 0.55, "order ", order);
  }
}

TEST_CASE("digamma and polygamma match values computed to 60 digits") {
  struct Known {
    int order;
    double x;
    Wide value;
  };
  const Known known[] = {
      {0, 1e-300, -9.99999999999999974941e+299L},
      {0, 0.3, -3.50252422220013312492L},
      {0, 1.0, -0.577215664901532860607L},
      {0, 1.25, -0.22745353337626540809L},
      {0, 1.4616321449683622, -9.24126552172942751679e-17L},
      {0, 1.4616321449683625, 1.22453746220040690313e-16L},
      {0, 1.9, 0.356184161164059658121L},
      {0, 2.0, 0.422784335098467139393L},
      {0, 15.5, 2.70823524259036543257L},
      {0, 1e+300, 690.775527898213705258L},
      {0, -0.5, 0.036489973978576520559L},
      {0, -0.504, 0.000742071604705396851331L},
      {0, -2.25, 4.15858356465797227482L},
      {0, -1000000.125, 21.3999867747122799438L},
      {1, 0.3, 12.2453645461077313012L},
      {1, 40.5, 0.0249986982013567413223L},
      {1, -2.25, 19.3794105118691373626L},
      {2, 1e-05, -2000000000000001.91323L},
      {2, -0.3, 67.6390811998831600402L},
      {5, 3.5, 0.0870491785671834845539L},
      {30, 12.0, -0.101797368937873593439L},
  };
  for (const auto& [order, x, value] : known) {
    INFO(order, " at ", x);
    CHECK(ulps(rt::tensor(x, {.dtype = rt::float64}).polygamma(order).item<double>(), value) <= 4);
  }
}
