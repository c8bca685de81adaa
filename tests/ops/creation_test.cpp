#include <complex>

#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("linspace has exact ends, and integers are cut off as in PyTorch") {
  CHECK_SAME(linspace(-1, 1, 5), tensor({-1.0, -0.5, 0.0, 0.5, 1.0}));
  CHECK_SAME(linspace(3, 9, 1), tensor({3.0}));
  CHECK(linspace(3, 9, 0).shape() == Shape{0});
  const Tensor wide = linspace(-0.7, 0.7, 1001, {.dtype = float64});
  CHECK(wide[-1].item<double>() == 0.7);
  CHECK_SAME(wide.slice(0, 0, 500), -wide.flip(0).slice(0, 0, 500));
  CHECK_SAME(linspace(0.9, 10.9, 4, {.dtype = int64}), tensor({0, 3, 6, 10}));
  CHECK_SAME(linspace(0, std::complex(2.0, -4.0), 3)[1], tensor(std::complex(1.0, -2.0)));
}

TEST_CASE("logspace hits whole powers exactly") {
  CHECK_SAME(logspace(0, 15, 16, {.dtype = int64}), pow(10, arange(16)));
  CHECK_SAME(logspace(0, 30, 31, {.base = 3, .dtype = int64}), pow(3, arange(31)));
  CHECK_SAME(logspace(-1, 2, 4, {.base = 2}), tensor({0.5, 1.0, 2.0, 4.0}));
}

TEST_CASE("eye, new tensors and type names") {
  CHECK_SAME(eye(2, 3, {.dtype = bool_}), tensor({{true, false, false}, {false, true, false}}));
  CHECK(eye(2, {.requires_grad = true}).is_leaf());
  const Tensor x = ones(1, {.dtype = int16});
  CHECK_SAME(x.new_full(2, 3.7), tensor({3, 3}, x.options()));
  CHECK_SAME(x.new_tensor({1.5}, {.dtype = float32}), tensor({1.5}));
  CHECK(x.cpu().new_empty(0).type() == "retape.ShortTensor");
  CHECK(x.cpu().new_ones({}, {.dtype = complex128}).type() == "retape.ComplexDoubleTensor");
}

// Each bound below is five standard errors or more.
TEST_CASE("bernoulli and normal follow their parameters") {
  manual_seed(0);
  const Tensor p = tensor({0.0, 0.2, 0.9, 1.0}).expand({40000, 4});
  CHECK_CLOSE(bernoulli(p).mean(0), p[0], {0, 0.01});
  CHECK_SAME(bernoulli(p.to(bfloat16)).to(float32).mean(0)[Slice(0, 4, 3)], tensor({0.0, 1.0}));
  CHECK_CLOSE(empty(40000, {.dtype = bool_}).bernoulli_(0.2).to(float32).mean(), tensor(0.2),
              {0, 0.01});
  const Tensor drawn = normal(tensor({5.0, -1.0}), tensor({0.0, 2.0}).expand({40000, 2}));
  CHECK_CLOSE(drawn.mean(0), tensor({5.0, -1.0}), {0, 0.05});
  CHECK_CLOSE(drawn.std(0), tensor({0.0, 2.0}), {0, 0.05});
}

TEST_CASE("multinomial draws by weight, with and without replacement") {
  manual_seed(0);
  constexpr int64_t count = 60000;
  const Tensor weights = tensor({0.0, 1e308, 0.0, 0.5e308, 0.5e308, 0.0}, {.dtype = float64});
  const auto shares = [](const Tensor& drawn) { return drawn.bincount({}, {6}) / count; };
  const Tensor first = tensor({0.0, 0.5, 0.0, 0.25, 0.25, 0.0});
  CHECK_CLOSE(shares(weights.multinomial(count, {.replacement = true})), first, {0.04, 0});

  const Tensor drawn = weights.expand({count, 6}).multinomial(3);
  CHECK_SAME(drawn.sort().values, tensor({1, 3, 4}).expand({count, 3}));
  CHECK_CLOSE(shares(drawn.select(1, 0)), first, {0.04, 0});
  CHECK_CLOSE(shares(drawn.select(1, 1)), (first > 0) / 3, {0.04, 0});
}

TEST_CASE("multinomial without replacement draws only possible categories") {
  CHECK_ERROR(ValueError, "fewer weights above zero", tensor({0.0, 2.0, 0.0, 1.0}).multinomial(3));
  const Tensor graded = tensor({0.0, 1e-320, 0.0, 1e300, 1e-200, 0.0}, {.dtype = float64});
  CHECK_SAME(graded.multinomial(3), tensor({3, 4, 1}));
}

TEST_CASE("a uniform of 0 does not make a tiny probability come true") {
  const auto go_to_a_zero = [] {
    manual_seed(0);
    default_generator().reserve(14883995);
  };
  const auto draw = [&](double p) {
    go_to_a_zero();
    return tensor(p).bernoulli().item<double>();
  };
  go_to_a_zero();
  REQUIRE(rand(1).item<double>() == 0);
  CHECK(draw(1e-20) == 0);
  CHECK(draw(0x1p-24) == 1);
  // Below that, further bits decide. Here they make the uniform 0.83 times 2^-24.
  CHECK(draw(0.82 * 0x1p-24) == 0);
  CHECK(draw(0.84 * 0x1p-24) == 1);

  go_to_a_zero();
  CHECK_SAME(dropout(ones(1), {.p = 1 - 1e-12}), zeros(1));
}

TEST_CASE("bernoulli compares the numbers that rand would draw") {
  Generator a(3);
  Generator b(3);
  const Tensor p = linspace(0, 1, 2051);
  CHECK_SAME(p.bernoulli({&a}), (rand(2051, {&b}) < p).to(float32));
  CHECK_SAME(rand(3, {&a}), rand(3, {&b}));
}

TEST_CASE("uniform_ stays within its bounds after rounding") {
  manual_seed(0);
  for (const DType dtype : {bfloat16, float16, float32}) {
    const double to = dtype == float32 ? 0.700001 : 0.72;
    const double from = dtype == float16 ? 0.6998 : 0.7;
    const Tensor x = empty(2000, {.dtype = dtype}).uniform_(from, to).to(float64);
    CHECK(((x >= from) & (x < to)).all().item<bool>());
  }
  const Tensor wide = empty(2000).uniform_(-3e38, 3e38) / 3e38;
  CHECK_CLOSE(wide.abs().mean(), tensor(0.5), {0, 0.04});
  CHECK_ERROR(ValueError, "float16 cannot hold", empty(1, {.dtype = float16}).uniform_(0, 1e5));
}

TEST_CASE("a generator repeats its draws, and a refused call leaves it where it was") {
  Generator a(5);
  Generator b(5);
  const Tensor p = full(50, 0.5);
  CHECK_ERROR(AutogradError, "uniform_: a leaf", leaf({1}).uniform_(0, 1, {&a}));
  CHECK_SAME(p.bernoulli({&a}), p.bernoulli({&b}));
  CHECK_SAME(normal(p, 1, {&a}), normal(0.5, 1, 50, {&b}));
  CHECK_SAME(p.multinomial(9, {.generator = &a}), p.multinomial(9, {.generator = &b}));
}

TEST_CASE("long ranges have every element in its place") {
  constexpr int64_t count = 70001;
  const Tensor steps = ones(count, {.dtype = int64}).cumsum(0) - 1;
  CHECK_SAME(arange(5, 5 - 3 * count, -3), 5 - 3 * steps);
  CHECK_SAME(arange(1, 1 + 0.25 * count, 0.25, {.dtype = float64}), 1 + steps.to(float64) / 4);
  CHECK_SAME(linspace(-35000, 35000, count), (steps - 35000).to(float32));
  CHECK_SAME(linspace(0, count - 2, count - 1), steps.slice(0, 0, -1).to(float32));
}

TEST_CASE("bad parameters name the op") {
  CHECK_ERROR(ValueError, "linspace: the number of steps", linspace(0, 1, -1));
  CHECK_ERROR(ValueError, "linspace: the number 300", linspace(0, 300, 2, {.dtype = uint8}));
  CHECK_ERROR(DTypeError, "logspace: bool cannot hold", logspace(0, 1, 2, {.dtype = bool_}));
  CHECK_ERROR(DTypeError, "randperm: it is not defined", randperm(0, {.dtype = complex64}));
  CHECK_ERROR(ShapeError, "eye: sizes cannot be negative", eye(-1));
  CHECK_ERROR(ValueError, "full: the number 300", full(1, 300, {.dtype = int8}));
  CHECK_ERROR(ValueError, "normal: a standard deviation is negative",
              normal(0, tensor({1.0, -1.0})));
  CHECK_ERROR(ValueError, "bernoulli: probabilities must lie", tensor({nan}).bernoulli());
  CHECK_ERROR(ValueError, "bernoulli_: probabilities must lie", ones(2).bernoulli_(1.5));
  CHECK_ERROR(ShapeError, "without replacement", ones(2).multinomial(3));
  CHECK_ERROR(ValueError, "negative, infinite or NaN", tensor({1.0, inf}).multinomial(1));
  CHECK_ERROR(ValueError, "all zero", tensor({{1.0}, {0.0}}).multinomial(1));
}

TEST_CASE("tensor takes containers of any numbers, nested or not, with or without a shape") {
  const std::vector<float> flat = {1, 2};
  CHECK_SAME(tensor(flat, {.dtype = float64}), tensor({1, 2}, {.dtype = float64}));
  CHECK(tensor(std::vector<double>{1}, {.requires_grad = true}).requires_grad());
  CHECK_SAME(tensor(std::vector<float>{1}, {}), tensor(1.0));
  CHECK_SAME(tensor(std::vector<bool>{true, false}), tensor({true, false}));
  CHECK_SAME(tensor(std::vector<size_t>{7, 8}, {2, 1}), tensor({{7}, {8}}));
  CHECK_SAME(tensor(std::vector<uint16_t>{65535}), tensor({65535}));
  CHECK_ERROR(ValueError, "does not fit", tensor(std::vector<size_t>{SIZE_MAX}));

  using Rows = std::vector<std::vector<float>>;
  CHECK_SAME(tensor(Rows{{1, 2}, {3, 4}}), tensor({{1.0, 2.0}, {3.0, 4.0}}));
  CHECK_SAME(tensor(std::vector<Rows>{Rows{{1}, {2}}}, {.dtype = int64}), tensor({{{1}, {2}}}));
  CHECK_SAME(tensor(std::vector<std::vector<bool>>{{true}, {false}}), tensor({{true}, {false}}));
  CHECK(tensor(Rows{}).shape() == Shape{0, 0});
  CHECK_ERROR(ValueError, "ragged", tensor(Rows{{1, 2}, {3}}));
  CHECK_ERROR(ValueError, "ragged", tensor(std::vector{Rows{}, Rows{{1}}}));
}

TEST_CASE("sizes may be of any integer type") {
  const std::vector<size_t> sizes = {2, 3};
  CHECK(zeros({sizes.size(), 3}).view({-1, sizes[0]}).shape() == Shape{3, 2});
  CHECK(zeros(sizes).shape() == Shape{2, 3});
  CHECK(zeros(5).split({sizes[0], sizes[1]}).size() == 2);
  CHECK_ERROR(ValueError, "does not fit", zeros(6).view({sizes[0] - sizes[1], 2}));
}

}  // namespace
}  // namespace retape
