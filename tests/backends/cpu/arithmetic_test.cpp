// Holds the vector loops of bools, integers and complex numbers to C++'s own arithmetic.

#include <cmath>
#include <complex>
#include <vector>

#include "support/check.h"

namespace retape::testing {

TEST_CASE("bools compute as the integers 0 and 1 do, in whole vectors and in tails") {
  using Function = Tensor (*)(const Operand&, const Operand&);
  const Function functions[] = {
      logical_and, logical_or,
      logical_xor, bitwise_and,
      bitwise_or,  bitwise_xor,
      eq,          ne,
      lt,          le,
      gt,          ge,
      maximum,     minimum,
      mul,         [](const Operand& a, const Operand& b) { return add(a, b); }};
  manual_seed(0);
  for (const int64_t length : {1, 15, 64, 65, 5003}) {
    const Tensor a = rand(length) < 0.5;
    const Tensor pairs = rand({length, 2}) < 0.5;
    for (const Tensor& b : {rand(length) < 0.5, pairs.select(1, 1), tensor(true)}) {
      for (const Function function : functions) {
        CHECK_SAME(function(a, b), function(a.to(int32), b.to(int32)) != 0);
      }
      CHECK_SAME(where(a, b, ~b), a.to(int32) == b.to(int32));
    }
  }
}

TEST_CASE_TEMPLATE("integer quotients are exact on both sides of what a double holds", T, int32_t,
                   int64_t) {
  constexpr int digits = std::numeric_limits<T>::digits;
  for (int bits = 2; bits < digits; ++bits) {
    std::vector<T> a;
    std::vector<T> b;
    for (int divisor_bits = 0; divisor_bits < digits; ++divisor_bits) {
      const T divisor = (T{1} << divisor_bits) + (divisor_bits % 3);
      const T multiple = ((T{1} << bits) - 2) / divisor * divisor;
      for (const T dividend : {multiple - 1, multiple, multiple + 1, 1 - multiple}) {
        a.insert(a.end(), 2, dividend);
        b.insert(b.end(), {divisor, -divisor});
      }
    }
    std::vector<T> rests;
    for (size_t i = 0; i < a.size(); ++i) rests.push_back(a[i] % b[i]);
    CHECK((fmod(tensor(a), tensor(b)).template to_vector<T>() == rests));
  }
}

TEST_CASE("complex arithmetic is right at ordinary and at extreme sizes") {
  using Complex = std::complex<double>;
  manual_seed(0);
  const Tensor edges =
      tensor({0.0, -0.0, 1.0, -3.0, 1e-320, 1e-200, 1e200, 1e308, inf, nan}, {.dtype = float64});
  const auto draw = [&](bool is_extreme) {
    const auto parts = [&] {
      return is_extreme ? edges[randint(0, edges.numel(), 1001)] : randn(1001, {.dtype = float64});
    };
    return complex(parts(), parts());
  };
  for (const bool is_extreme : {false, true}) {
    const Tensor a = draw(is_extreme);
    const Tensor b = draw(is_extreme);
    const auto expected = [&](const auto& function) {
      std::vector<Complex> results = a.to_vector<Complex>();
      const std::vector<Complex> others = b.to_vector<Complex>();
      for (size_t i = 0; i < results.size(); ++i) results[i] = function(results[i], others[i]);
      return tensor(results).view_as_real();
    };
    const auto size = [](Complex z, Complex /*other*/) { return std::abs(z); };
    const auto sign = [](Complex z, Complex /*other*/) { return z == 0.0 ? z : z / std::abs(z); };
    CHECK_SAME((a - b).view_as_real(), expected(std::minus()));
    CHECK_CLOSE((a / b).view_as_real(), expected(std::divides()), {1e-15, 0});
    CHECK_CLOSE(a.abs(), expected(size).select(1, 0), {2.3e-16, 0});
    CHECK_CLOSE(a.sgn().view_as_real(), expected(sign), {4.5e-16, 0});
    CHECK_CLOSE((a * b).real(), a.real() * b.real() - a.imag() * b.imag(), {1e-15, 1e-15});
    CHECK_CLOSE((a * b).imag(), a.real() * b.imag() + a.imag() * b.real(), {1e-15, 1e-15});
  }
}

}  // namespace retape::testing
