#include <cmath>

#include "retape/tensor.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("special functions have their limits at the ends of their domains") {
  const Tensor ends = tensor({-inf, 0.0, inf, testing::nan});
  CHECK_SAME(special::ndtr(ends), tensor({0.0, 0.5, 1.0, testing::nan}));
  CHECK_CLOSE(special::log_ndtr(ends), tensor({-inf, std::log(0.5), 0.0, testing::nan}));
  CHECK_SAME(special::erfcx(ends), tensor({inf, 1.0, 0.0, testing::nan}));
  CHECK_SAME(special::entr(ends), tensor({-inf, 0.0, -inf, testing::nan}));
  CHECK_SAME(i0(ends), tensor({inf, 1.0, inf, testing::nan}));
  CHECK_SAME(special::i1(ends), tensor({-inf, 0.0, inf, testing::nan}));
  CHECK_SAME(special::i0e(ends), tensor({0.0, 1.0, 0.0, testing::nan}));
  CHECK_SAME(special::i1e(ends), tensor({0.0, 0.0, 0.0, testing::nan}));
  CHECK_SAME(sinc(ends), tensor({0.0, 1.0, 0.0, testing::nan}));
  CHECK_SAME(special::ndtri(tensor({-0.1, 0.0, 0.5, 1.0, 1.1, testing::nan})),
             tensor({testing::nan, -inf, 0.0, inf, testing::nan, testing::nan}));
}

TEST_CASE("nextafter visits every 16-bit float in turn") {
  for (const DType dtype : {float16, bfloat16}) {
    CAPTURE(dtype);
    // The bits of the floats from zero to infinity count up.
    std::vector<uint16_t> bits(dtype == float16 ? 0x7c01 : 0x7f81);
    for (size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<uint16_t>(i);
    const Tensor all = from_blob(bits.data(), std::ssize(bits), dtype).to(get_default_device());
    const Tensor lower = all.slice(0, 0, -1);
    const Tensor upper = all.slice(0, 1);
    const Tensor top = full({}, inf, {dtype});
    CHECK_SAME(nextafter(lower, top), upper);
    CHECK_SAME(nextafter(upper, -top), lower);
    CHECK_SAME(nextafter(-lower, -top), -upper);
    CHECK(nextafter(-upper, top).signbit().all().item<bool>());
    CHECK_SAME(nextafter(all, all), all);
  }
}

TEST_CASE("a shift by a negative count, or by the width or more, moves every bit out") {
  for (const DType dtype : {int8, int16, int32, int64}) {
    CAPTURE(dtype);
    const int64_t width = 8 * element_size(dtype);
    const Tensor counts = tensor({int64_t{-1}, int64_t{1}, width, int64_t{100}}).to(dtype);
    const Tensor x = full(4, -6, {dtype});
    CHECK_SAME(bitwise_left_shift(x, counts), tensor({0, -12, 0, 0}).to(dtype));
    CHECK_SAME(bitwise_right_shift(x, counts), tensor({-1, -3, -1, -1}).to(dtype));
  }
}

TEST_CASE("fmax gives the gradient to the operand that is a number, and shares it at a tie") {
  const Tensor a = tensor({NAN, 1.0F, 2.0F}, {.requires_grad = true});
  const Tensor b = tensor({1.0F, NAN, 2.0F}, {.requires_grad = true});
  fmax(a, b).sum().backward();
  CHECK_SAME(a.grad(), tensor({0.0, 1.0, 0.5}));
  CHECK_SAME(b.grad(), tensor({1.0, 0.0, 0.5}));
}

TEST_CASE("poisson draws each count as often as it should") {
  constexpr int64_t count = 20000;
  manual_seed(0);
  for (const double rate : {0.3, 9.9, 10.0, 45.0}) {
    CAPTURE(rate);
    const Tensor drawn = poisson(full(count, rate, {float64}));
    const Tensor k = arange(100, {float64});
    const Tensor expected = (k * std::log(rate) - rate - (k + 1).lgamma()).exp().cumsum(0);
    const Tensor found = searchsorted(drawn.sort().values, k, {.right = true}).to(float64) / count;
    // Kolmogorov's bound, which a right sampler passes 999 times in 1000.
    CHECK((found - expected).abs().max().item<double>() < 1.95 / std::sqrt(count));
  }
  const Tensor scores = (poisson(full(count, 1e16, {float64})) - 1e16) / 1e8;
  CHECK(std::abs(scores.mean().item<double>()) < 0.03);
  CHECK(std::abs(scores.std().item<double>() - 1) < 0.03);
  CHECK_SAME(poisson(tensor({0.0, inf})), tensor({0.0, inf}));
  CHECK_ERROR(ValueError, "a rate is negative", poisson(tensor({-1.0})));
}

TEST_CASE("random_ without an upper bound fills the integers that the dtype counts to") {
  manual_seed(0);
  const std::pair<DType, double> tops[] = {{bool_, 1}, {uint8, 255}, {int8, 127}, {bfloat16, 256}};
  for (const auto& [dtype, top] : tops) {
    const Tensor x = empty(5000, {dtype}).random_().to(float64);
    CHECK(x.min().item<double>() == 0);
    CHECK(x.max().item<double>() == top);
  }
  const Tensor wide = empty(100, {int64}).random_(INT64_MIN, std::nullopt);
  CHECK(wide.min().item<double>() < -0x1p62);
  CHECK(wide.max().item<double>() > 0x1p62);
  CHECK_ERROR(ValueError, "random_: uint8 cannot hold", empty(1, {uint8}).random_(257));
  CHECK_ERROR(ValueError, "random_: low must be below", empty(1).random_(3, 3));
}

}  // namespace
}  // namespace retape
