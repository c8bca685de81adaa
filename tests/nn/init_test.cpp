#include "retape/nn/init.h"

#include <cmath>

#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
namespace init = nn::init;

Tensor kernel() { return empty({40, 20, 5, 2}, {.requires_grad = true}); }  // fans of 200 and 400

double deviation(const Tensor& x) { return x.std().item<double>(); }
double largest(const Tensor& x) { return x.abs().max().item<double>(); }
doctest::Approx about(double value) { return doctest::Approx(value).epsilon(0.03).scale(0); }

TEST_CASE("Xavier's and Kaiming's fills scale with the fans") {
  manual_seed(0);
  CHECK(largest(init::xavier_uniform_(kernel())) == about(0.1));
  CHECK(deviation(init::xavier_normal_(kernel(), {.gain = 3})) == about(3 / std::sqrt(300)));
  CHECK(largest(init::kaiming_uniform_(kernel(), {.a = std::sqrt(5)})) ==
        about(1 / std::sqrt(200)));
  CHECK(deviation(init::kaiming_normal_(kernel())) == about(0.1));
  CHECK(deviation(init::kaiming_normal_(
            kernel(), {.mode = init::FanMode::fan_out, .nonlinearity = nn::Nonlinearity::tanh})) ==
        about(5.0 / 3 / 20));
  CHECK(init::kaiming_normal_(empty({3, 0})).numel() == 0);
  CHECK(init::xavier_uniform_(empty({0, 0})).numel() == 0);
}

TEST_CASE("a fill returns its tensor as a leaf, and draws from the generator that it is given") {
  const GeneratorState before = default_generator().get_state();
  const auto draw = [] {
    Generator generator(5);
    const Tensor x = empty({3, 2}, {.requires_grad = true});
    CHECK(init::uniform_(x, 0, 1, {&generator}).is_same(x));
    init::normal_(x, 0, 1, {&generator});
    init::trunc_normal_(x, {.generator = &generator});
    init::orthogonal_(x, {.generator = &generator});
    init::sparse_(x, 0.3, {.generator = &generator});
    CHECK(x.is_leaf());
    return values(x);
  };
  CHECK(draw() == draw());
  CHECK(default_generator().get_state() == before);
}

TEST_CASE("a truncated normal has the right mean between any bounds") {
  manual_seed(0);
  const auto check = [](double a, double b, double mean, double tolerance) {
    const Tensor x = init::trunc_normal_(empty({4000}, {.dtype = float64}), {.a = a, .b = b});
    CHECK(x.min().item<double>() > a);
    CHECK(x.max().item<double>() < b);
    CHECK(std::abs(x.mean().item<double>() - mean) < tolerance);
  };
  check(0, inf, 0.7979, 0.04);
  check(-1, 2, 0.2296, 0.05);
  check(-inf, -30, -30.0333, 0.003);
  check(5, 5.2, 5.0835, 0.004);
  CHECK(values(init::trunc_normal_(empty({2}), {.std = 1e-200, .a = 1})) == Values{1, 1});
  CHECK(deviation(init::trunc_normal_(kernel(), {.std = 0.02})) == about(0.02));
}

TEST_CASE("orthogonal_ makes the fewer of rows and columns orthogonal") {
  const Tensor wide = init::orthogonal_(empty({4, 3, 2}), {.gain = 2}).flatten(1);
  CHECK_CLOSE(wide.mm(wide.t()), 4 * eye(4), {.atol = 1e-5});
  const Tensor tall = init::orthogonal_(empty({20, 30}, {.dtype = float64}).t());
  CHECK_CLOSE(tall.t().mm(tall), eye(20, {.dtype = float64}), {0, 1e-14});
}

TEST_CASE("the fixed and sparse fills put their values in the right places") {
  CHECK(values(init::eye_(ones({2, 3}))) == Values{1, 0, 0, 0, 1, 0});
  CHECK(values(init::constant_(empty({2}), 0.5)) == Values{0.5, 0.5});
  const Tensor x = randn({4, 5});
  CHECK_SAME(conv1d(x, init::dirac_(ones({4, 2, 3}), 2), {}, {.padding = 1, .groups = 2}), x);
  CHECK(values(init::sparse_(empty({10, 3}), 0.25).count_nonzero(0)) == Values{7, 7, 7});
}

TEST_CASE("a fill that refuses its arguments leaves the tensor alone") {
  const Tensor x = ones({3});
  CHECK_ERROR(ShapeError, "xavier_uniform_: expected at least 2 dims", init::xavier_uniform_(x));
  CHECK_ERROR(ShapeError, "orthogonal_", init::orthogonal_(x));
  CHECK_ERROR(ShapeError, "eye_", init::eye_(x));
  CHECK_ERROR(ValueError, "groups", init::dirac_(x.view({3, 1, 1}), 2));
  CHECK_ERROR(ValueError, "sparsity", init::sparse_(x.view({3, 1}), 2));
  CHECK_ERROR(ValueError, "a < b", init::trunc_normal_(x, {.a = 1, .b = 1}));
  CHECK_ERROR(ValueError, "positive std", init::trunc_normal_(x, {.std = 0}));
  CHECK_ERROR(DTypeError, "int64", init::trunc_normal_(tensor({1})));
  CHECK(values(x) == Values{1, 1, 1});
}

}  // namespace
}  // namespace retape
