#include <cmath>
#include <complex>

#include "diagnostics/reports.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

using Role = GradcheckElement::Role;
using Tensors = std::vector<Tensor>;

Tensor sine(const Tensor& x) { return x.sin(); }

/// The identity, with a backward that scales the gradient by `error`.
struct Distort {
  static constexpr const char* name = "distort";
  Tensor error;
  static Tensor forward(const Tensor& x) { return x.clone(); }
  TensorList backward(const Context& c) const { return c.grad() * error; }
};

/// x * x, with a backward that is right but partly hidden from the tape.
template <bool hides_input>
struct Square {
  static constexpr const char* name = "square";
  static Tensor forward(const Tensor& x) { return x * x; }
  static void save(Saver& saver) { saver.input(0); }
  static TensorList backward(const Context& c) {
    return 2 * (hides_input ? c.grad() * c.input(0).detach() : c.grad().detach() * c.input(0));
  }
};

TEST_CASE("gradcheck takes functions in each form") {
  const Tensor a = random_leaf({2, 3});
  const Tensor b = random_leaf({3});
  CHECK(to_string(gradcheck(sine, a)) == "gradcheck passed: 36 derivatives agree");
  CHECK(gradcheck([](const auto& x) { return x[0]; }, {a}));
  CHECK(gradcheck(matmul, {a, b}));
  CHECK(gradcheck([](const Tensor& x) { return x.max(1); }, a).compared == 2 * 6);
  const auto several = [](const Tensors& t) { return Tensors{t[0] * t[1], t[1].exp(), t[0] > 0}; };
  CHECK(gradcheck(several, {a, b}).compared == (6 + 3) * (6 + 3));
  CHECK(gradcheck(several, {a, b}));
  CHECK(gradgradcheck(several, {a, b}));
}

TEST_CASE("inputs that require no grad are passed on and not checked") {
  const auto f = [](const Tensor& x, const Tensor& w, const Tensor& bias, const Tensor& rows) {
    return linear(x, w, bias).index_select(0, rows).tanh();
  };
  const Tensors inputs = {randn({3, 2}), random_leaf({1, 2}), Tensor(), tensor({2, 0})};
  const GradcheckReport report = gradcheck(f, inputs);
  CHECK(report);
  CHECK(report.compared == 4);
  CHECK(gradgradcheck(f, inputs));
}

TEST_CASE("the report says which derivative is wrong, and by how much") {
  const Tensor error = tensor({{1.0, 1.5}, {3.0, 1.0}});
  const auto f = [&](const Tensor& a, const Tensor& b) {
    return Tensors{a, call(Distort{error}, b) * 2};
  };
  manual_seed(12);
  const GradcheckReport report = gradcheck(f, {random_leaf({1}), random_leaf({2, 2})});
  CHECK_FALSE(report);
  CHECK(fmt::format("{}", report) == R"(gradcheck failed: 2 of 25 derivatives disagree; the worst:
  output 1[1, 0] by input 1[1, 0]: analytical 6, numerical 2, tolerance 0.002
  output 1[0, 1] by input 1[0, 1]: analytical 3, numerical 2, tolerance 0.002
  culprit: distort, in call 1, on (2, 2)
    output 0[1, 0] by input 0[1, 0]: analytical 3, numerical 1, tolerance 0.001
  note: the random seed is 12)");
}

TEST_CASE("a report counts every failure and lists a few") {
  const GradcheckReport report =
      gradcheck([](const Tensor& x) { return call(Distort{arange(2, 22)}, x); }, random_leaf({20}));
  CHECK(report.failed == 20);
  REQUIRE(report.worst.size() == 8);
  CHECK(report.worst.front().input.index == Shape{19});
  CHECK(report.worst.back().input.index == Shape{12});
}

TEST_CASE("eps, atol and rtol decide what passes") {
  const auto slightly_off = [](const Tensor& x) { return call(Distort{tensor(1.01)}, x); };
  const Tensor x = random_leaf({2});
  CHECK_FALSE(gradcheck(slightly_off, x));
  CHECK(gradcheck(slightly_off, x, {.rtol = 0.02}));
  CHECK(gradcheck(slightly_off, x, {.atol = 0.02, .rtol = 0}));
  CHECK_FALSE(gradcheck(sine, zeros({1}, {.requires_grad = true}), {.eps = 0.5}));
  CHECK_ERROR(ValueError, "eps", gradcheck(sine, x, {.eps = 0}));
  CHECK_ERROR(ValueError, "atol", gradcheck(sine, x, {.atol = NAN}));
}

TEST_CASE("a gradient that is missing or not a number fails") {
  const Tensor x = random_leaf({2});
  const GradcheckReport detached = gradcheck([](const Tensor& t) { return t.detach() * 2; }, x);
  CHECK(detached.failed == 2);
  CHECK_SAYS(detached, "no history");
  CHECK_FALSE(gradcheck([](const Tensor& t) { return call(Distort{tensor(NAN)}, t); }, x));
  const auto leap = [](const Tensor& t) { return where(t > 0, INFINITY, t); };
  CHECK_FALSE(gradcheck(leap, zeros({1}, {.requires_grad = true})));
}

TEST_CASE("complex functions are checked in PyTorch's convention") {
  const Tensor z = random_leaf({2}, complex128);
  const std::complex<double> i(0, 1);
  CHECK(gradcheck([](const Tensor& t) { return t * t.conj() + t.exp(); }, z));
  CHECK(gradgradcheck([](const Tensor& t) { return t * t * t.conj(); }, z));
  CHECK(gradcheck([](const Tensor& t) { return t.view_as_real().sin(); }, z));
  CHECK(gradcheck([&](const Tensor& t) { return (t * i).exp(); }, random_leaf({2})));

  // A backward that multiplies by i where it should by its conjugate.
  const auto unconjugated = [&](const Tensor& t) { return call(Distort{tensor(-1.0)}, t) * i; };
  const GradcheckReport report = gradcheck(unconjugated, random_leaf({}, complex64));
  REQUIRE(report.failed == 2);
  CHECK(report.worst[0].input.part != report.worst[0].output.part);
  CHECK_SAYS(report, "output 0.imag by input 0.real: analytical -1, numerical 1");

  const auto rotate = [&](const Tensor& t) { return t * (1.0 + i); };
  const CustomOp op =
      custom_op("rotate", rotate, [&](const Context& c) { return rotate(c.grad()); });
  CHECK_SAYS(gradcheck(op, z), "lacks a conjugate");
  CHECK_SAYS(gradcheck(op, z, {.fast_mode = true}), "lacks a conjugate");
}

TEST_CASE("the function sees float64 copies with the inputs' strides") {
  const Tensor x = random_leaf({4, 6}, float32).t().slice(0, 1, 6, 2);
  int other = 0;
  const auto f = [&](const Tensor& t) {
    other += t.dtype() == float64 && t.stride() == Strides{2, 6} ? 0 : 1;
    return t.tanh();
  };
  CHECK(gradcheck(f, x));
  CHECK(gradgradcheck(f, x));
  CHECK(other == 0);
  CHECK(gradcheck(sine, random_leaf({2}).expand({3, 2})));
  CHECK(gradcheck(sine, random_leaf({2}, bfloat16)));
}

TEST_CASE("a check leaves its inputs, grad mode and the random stream alone") {
  const Tensor x = random_leaf({3});
  const Tensor counter = zeros({}, x.options());
  x.set_grad(ones_like(x));
  const Values before = values(x);
  const Tensor earlier = (x * x).sum();
  const GeneratorState stream = default_generator().get_state();
  const auto f = [](const Tensor& t, const Tensor& calls) { return t.sin() * calls.add_(1); };
  {
    const NoGrad off;
    CHECK(gradcheck(f, {x, counter}));
    CHECK(gradgradcheck(f, {x, counter}));
    CHECK_FALSE(is_grad_enabled());
  }
  CHECK(values(x) == before);
  CHECK(values(x.grad()) == Values{1, 1, 1});
  CHECK(counter.item<double>() == 0);
  CHECK(default_generator().get_state() == stream);
  CHECK_NOTHROW(earlier.backward());
}

TEST_CASE("a check of nothing does not pass") {
  CHECK_ERROR(ValueError, "no input requires grad", gradcheck(sine, randn({2})));
  CHECK_ERROR(ValueError, "gradgradcheck: no input", gradgradcheck(sine, randn({2})));
  const auto position = [](const Tensor& t) { return t.argmax(); };
  CHECK_FALSE(gradcheck(position, random_leaf({2})));
  CHECK_FALSE(gradgradcheck(position, random_leaf({2})));
  CHECK_SAYS(gradcheck(sine, random_leaf({0})), "compared nothing");
}

TEST_CASE("a function that does not fit its inputs throws") {
  CHECK_ERROR(ValueError, "there are 2 inputs",
              gradcheck(sine, {random_leaf({1}), random_leaf({1})}));
  const auto positive = [](const Tensor& t) { return t[t > 0]; };
  CHECK_ERROR(ShapeError, "changes the size",
              gradcheck(positive, zeros({2}, {.requires_grad = true})));
}

TEST_CASE("gradgradcheck finds a backward that the tape cannot follow") {
  const Tensor x = random_leaf({2});
  const auto hiding_input = [](const Tensor& t) { return call(Square<true>(), t); };
  CHECK(gradcheck(hiding_input, x));
  const GradcheckReport by_input = gradgradcheck(hiding_input, x);
  REQUIRE(by_input.failed == 2);
  CHECK(by_input.worst[0].output.role == Role::input_grad);
  CHECK(by_input.worst[0].input.role == Role::input);

  const auto hiding_grad = [](const Tensor& t) { return call(Square<false>(), t); };
  const GradcheckReport by_grad = gradgradcheck(hiding_grad, x);
  CHECK_SAYS(by_grad, "gradgradcheck failed: 2 of 8");
  CHECK_SAYS(by_grad, "grad of input 0[1] by grad of output 0[1]: analytical 0,");
}

TEST_CASE("a function may take gradients itself") {
  const auto slope = [](const Tensor& t) {
    return autograd::grad({t.tanh().sum()}, {t}, {.create_graph = true})[0];
  };
  CHECK(gradcheck(slope, random_leaf({3})));
  CHECK(gradgradcheck(slope, random_leaf({3})));
}

}  // namespace
}  // namespace retape
