// The corners of pointwise ops: promotion, integers, special values and singular gradients.

#include <cmath>
#include <complex>

#include "support/check.h"

using rt::testing::inf;

namespace {
constexpr double not_a_number = rt::testing::nan;

rt::Tensor leaf(const rt::Nested& values) { return rt::tensor(values, {.requires_grad = true}); }
}  // namespace

TEST_CASE("a comparison in place writes ones and zeros of its target's dtype") {
  for (const rt::DType dtype : {rt::float32, rt::float64, rt::bfloat16, rt::int32, rt::int64}) {
    const auto of = [&](const std::vector<int64_t>& values) {
      return rt::tensor(values).to(dtype);
    };
    CHECK_SAME(of({1, 5, 3}).lt_(of({2, 2, 4})), of({1, 0, 1}));
    CHECK_SAME(of({0, 5, 0}).logical_not_(), of({1, 0, 1}));
  }
}

TEST_CASE("a fractional number makes an integer tensor's result a float") {
  const auto counts = rt::tensor({3, -5});
  CHECK_SAME(counts / 0.25, rt::tensor({12.0, -20.0}));
  CHECK_SAME(counts * 0.5, rt::tensor({1.5, -2.5}));
}

TEST_CASE("a 0-d operand widens the result only from a higher category") {
  const auto small = rt::tensor({250}, {.dtype = rt::uint8});
  CHECK_SAME(small + rt::tensor(10), rt::tensor({4}, {.dtype = rt::uint8}));
  CHECK_SAME(small + rt::tensor({10}), rt::tensor({260}));
  CHECK_SAME(small + rt::tensor(0.5), rt::tensor({250.5}));
}

TEST_CASE("numbers keep their digits beside float64, and are rounded to be compared") {
  const auto x = rt::ones(1, {.dtype = rt::float64});
  CHECK(x.sub(x, {.alpha = 0.1}).item<double>() == 1 - 0.1);
  CHECK((rt::full(1, 0.1, {.dtype = rt::float16}) == 0.1).item<bool>());
  CHECK(std::isfinite((rt::full(1, 0.25, {.dtype = rt::float16}) * 1e5).item<float>()));
}

TEST_CASE("integer division rounds as asked, wraps at the lowest number and refuses zero") {
  const auto a = rt::tensor({INT64_MIN, -7, 7});
  const auto b = rt::tensor({-1, 3, -3});
  CHECK_SAME(a % b, rt::tensor({0, 2, -2}));
  CHECK_SAME(rt::fmod(a, b), rt::tensor({0, -1, 1}));
  CHECK_SAME(rt::floor_divide(a, b), rt::tensor({INT64_MIN, -3, -3}));
  CHECK_SAME(rt::div(a, b, {.rounding_mode = rt::RoundingMode::trunc}),
             rt::tensor({INT64_MIN, -2, -2}));
  CHECK_ERROR(ValueError, "remainder: integer division by zero",
              b.remainder_(rt::tensor({1, 0, 1})));
  CHECK_ERROR(ValueError, "division by zero", rt::ones(1, {.dtype = rt::uint8}).floor_divide(256));
  CHECK_SAME(b, rt::tensor({-1, 3, -3}));
}

TEST_CASE("floor division of floats follows the remainder") {
  const auto a = rt::tensor({1.0, -1.0, 1.0, 0.0, -1.0}, {.dtype = rt::float64});
  const auto b = rt::tensor({0.1, inf, 0.0, 0.0, 3.0}, {.dtype = rt::float64});
  CHECK_SAME(rt::floor_divide(a, b), rt::tensor({9.0, -1.0, inf, not_a_number, -1.0}, a.options()));
}

TEST_CASE("integer powers are exact") {
  CHECK_SAME(rt::pow(rt::tensor({3, -1, -1, 2, 0}), rt::tensor({39, -3, -4, -1, 0})),
             rt::tensor({4052555153018976267, -1, 1, 0, 1}));
  CHECK_ERROR(ValueError, "no power of -1", rt::pow(rt::tensor({2}), -1));
}

TEST_CASE("an exponent or an alpha that does not fit the dtype is refused") {
  const auto small = rt::tensor({2}, {.dtype = rt::int8});
  CHECK_ERROR(ValueError, "pow: the number 256 does not fit in int8", small.pow(256));
  CHECK_ERROR(ValueError, "sub: the number 300 does not fit", small.sub_(small, {.alpha = 300}));
  CHECK_SAME(small, rt::tensor({2}, small.options()));
}

TEST_CASE("pow has finite gradients at a base of zero") {
  for (const bool create_graph : {false, true}) {
    const auto base = leaf({0.0, 0.0, 0.0, 3.0});
    const auto power = leaf({3.0, 1.0, 0.0, 2.0});
    const auto result = rt::pow(base, power);
    const auto grads =
        rt::autograd::grad({result.sum()}, {base, power}, {.create_graph = create_graph});
    CHECK_CLOSE(result, rt::tensor({0.0, 0.0, 1.0, 9.0}));
    CHECK_CLOSE(grads[0], rt::tensor({0.0, 1.0, 0.0, 6.0}));
    CHECK_CLOSE(grads[1], rt::tensor({0.0, 0.0, 0.0, 9 * std::log(3.0)}));
  }
}

TEST_CASE("where selects gradients, and only a singular op before it gives NaN") {
  const auto keep = rt::tensor({false, true});
  const auto after = leaf({0.0, 4.0});
  rt::where(keep, after, 1).log().sum().backward();
  CHECK_SAME(after.grad(), rt::tensor({0.0, 0.25}));
  const auto before = leaf({0.0, 4.0});
  rt::where(keep, before.log(), 0).sum().backward();
  CHECK_SAME(before.grad(), rt::tensor({not_a_number, 0.25}));
}

TEST_CASE("a saturated sigmoid has a zero gradient") {
  const auto x = leaf({-300.0, 0.0, 300.0});
  x.sigmoid().sum().backward();
  CHECK_SAME(x.grad(), rt::tensor({0.0, 0.25, 0.0}));
}

TEST_CASE("tied operands of maximum share the gradient") {
  const auto x = leaf({9.0, 1.0, 10.0});
  rt::maximum(x, rt::full(3, 9.0)).sum().backward();
  CHECK_SAME(x.grad(), rt::tensor({0.5, 0.0, 1.0}));
}

TEST_CASE("an element on a bound of clamp has no gradient, or shares it if the bound is a tensor") {
  for (const bool create_graph : {false, true}) {
    const auto x = leaf({0.0, 1.0, 2.0, 3.0, 4.0, not_a_number});
    const auto gradients = [&](const rt::Tensor& y, const std::vector<rt::Tensor>& inputs) {
      return rt::stack(rt::autograd::grad({y.sum()}, inputs, {.create_graph = create_graph}));
    };
    CHECK_SAME(gradients(x.clamp(1, 3), {x}), rt::tensor({{0.0, 0, 1, 0, 0, 0}}));
    CHECK_SAME(gradients(x.clamp_min(1), {x}), rt::tensor({{0.0, 0, 1, 1, 1, 0}}));
    CHECK_SAME(gradients(x.clamp_max(1), {x}), rt::tensor({{1.0, 0, 0, 0, 0, 0}}));

    const auto one = rt::full(6, 1.0, {.requires_grad = true});
    const auto three = rt::full(6, 3.0, {.requires_grad = true});
    CHECK_SAME(gradients(x.clamp_min(one), {x, one}),
               rt::tensor({{0, 0.5, 1, 1, 1, 1}, {1, 0.5, 0, 0, 0, 1}}));
    CHECK_SAME(gradients(x.clamp_max(one), {x, one}),
               rt::tensor({{1, 0.5, 0, 0, 0, 1}, {0, 0.5, 1, 1, 1, 1}}));
    CHECK_SAME(gradients(x.clamp(one, three), {x, one, three}),
               rt::tensor({{0, 0.5, 1, 0.5, 0, 1}, {1, 0.5, 0, 0, 0, 0}, {0, 0, 0, 0.5, 1, 0}}));
    CHECK_SAME(gradients(x.clamp(three, one), {x, three, one}),
               rt::tensor({{0.0, 0, 0, 0, 0, 1}, {0, 0, 0, 0, 0, 0}, {1, 1, 1, 1, 1, 1}}));
  }
}

TEST_CASE("the gradient of a broadcast 16-bit operand is summed before it is rounded") {
  const rt::TensorOptions half = {.dtype = rt::float16};
  const auto scale = rt::ones(1, half).requires_grad_();
  // 63 * 63 has no float16, and 62 * 64 is its neighbour.
  (scale * rt::tensor({63, 62}, half)).backward(rt::tensor({63, -64}, half));
  CHECK_SAME(scale.grad(), rt::ones(1, half));

  // Both powers overflow.
  const auto power = rt::full(1, 6, half).requires_grad_();
  rt::pow(rt::full(2, 8, half), power).backward(rt::tensor({1, -1}, half));
  CHECK_SAME(power.grad(), rt::zeros(1, half));
}

TEST_CASE("the 16-bit gradient of erfinv is the rounded float64 one") {
  const auto x = rt::linspace(0.99, 0.999, 19, {.dtype = rt::float16}).requires_grad_();
  const auto wide = x.detach().to(rt::float64).requires_grad_();
  x.erfinv().sum().backward();
  wide.erfinv().sum().backward();
  CHECK_SAME(x.grad(), wide.grad().to(rt::float16));
}

TEST_CASE("NaN survives relu, clamp, maximum and minimum, in the vector body and the tail") {
  for (const rt::DType dtype : {rt::float16, rt::float32, rt::float64}) {
    const auto x = rt::full(35, -1, {.dtype = dtype});
    x[rt::tensor({2, 34})] = not_a_number;
    const auto zeros = rt::zeros_like(x);
    for (const auto& y : {x.relu(), x.clamp({.min = 0}), x.clamp({.max = 0}), x.clamp(0, 1),
                          zeros.maximum(x), x.maximum(zeros), zeros.minimum(x), x.minimum(zeros)}) {
      CHECK_SAME(y.isnan().nonzero(), rt::tensor({{2}, {34}}));
    }
  }
}

TEST_CASE("logaddexp, xlogy and nan_to_num take infinities") {
  CHECK_CLOSE(
      rt::logaddexp(rt::tensor({inf, -inf, -inf, 1000.0}), rt::tensor({inf, -inf, 2.0, 1000.0})),
      rt::tensor({inf, -inf, 2.0, 1000 + std::log(2.0)}));
  CHECK_SAME(rt::xlogy(0, rt::tensor({0.0, inf, not_a_number})),
             rt::tensor({0.0, 0.0, not_a_number}));
  CHECK_SAME(
      rt::tensor({not_a_number, inf, -inf}, {.dtype = rt::float16}).nan_to_num({.neginf = -1}),
      rt::tensor({0, 65504, -1}, {.dtype = rt::float16}));
}

TEST_CASE("a complex logaddexp of equal real parts stays on the branch of its first operand") {
  using Complex = std::complex<double>;
  CHECK_CLOSE(rt::logaddexp(rt::tensor({Complex(0, 1)}), rt::tensor({Complex(0, 7)})),
              rt::tensor({Complex(0.68308927, 0.85840735)}));
}

TEST_CASE("an in-place op reads an operand that overlaps it as it was") {
  const auto m = rt::arange(12.0).view({3, 4});
  const auto square = m.slice(1, 0, 3);
  const auto expected = square + square.t();
  CHECK_SAME(square.add_(square.t()), expected);
}

TEST_CASE("plain numbers act on a lone element and on one run as on a tensor with gaps") {
  const auto results = [](const rt::Tensor& x, const rt::Scalar& number) {
    const rt::Tensor y =
        (number - x * number).sin() / (x + number) + rt::pow(number, x).pow(number);
    const rt::Tensor slope = rt::autograd::grad({y}, {x}, {.grad_outputs = {x.detach()}})[0];
    return rt::stack({y.detach(), slope, x.detach().clone().mul_(number)});
  };
  for (const rt::DType dtype : {rt::float32, rt::float64, rt::bfloat16}) {
    const rt::Tensor with_gaps = (rt::rand({40, 2}) + 1).to(dtype).select(1, 0).requires_grad_();
    for (const rt::Scalar number : {rt::Scalar(0.1), rt::Scalar(3), rt::Scalar(1.5)}) {
      const rt::Tensor expected = results(with_gaps, number);
      for (const int64_t count : {1, 2, 9, 16, 17, 40}) {
        const rt::Tensor run = with_gaps.narrow(0, 0, count).contiguous().clone();
        CHECK_SAME(results(run, number), expected.narrow(1, 0, count));
      }
      CHECK_SAME(results(with_gaps[5].clone(), number), expected.select(1, 5));
    }
  }
  const rt::Tensor x = rt::tensor({1.0, 2.0});
  CHECK_SAME(x * std::complex(0.0, 1.0), rt::complex(x * 0, x));
}

TEST_CASE("many short rows give what their contiguous copies give") {
  for (const rt::Shape& shape : {rt::Shape{700, 2}, {3, 90, 5}, {9001, 8}}) {
    const rt::Tensor x = rt::randint(-9, 9, shape).to(rt::float32);
    const rt::Tensor with_gaps = rt::cat({x, -x}, -1).narrow(-1, 1, x.size(-1));
    const auto whole = [&](const rt::Tensor& y) { return y.expand(shape).contiguous(); };
    for (const rt::Tensor& y : {x.narrow(-2, 0, 1), x.narrow(-1, 0, 1), with_gaps.to(rt::int16),
                                x.narrow(-2, 1, 1).to(rt::float64), with_gaps}) {
      CHECK_SAME(x - y, x - whole(y));
      CHECK_SAME(y < x, whole(y) < x);
      CHECK_SAME(rt::addcmul(x, y, y, {.value = 2}), x + 2 * whole(y) * whole(y));
    }
    const rt::Tensor expected = whole(with_gaps) * x;
    CHECK_SAME(with_gaps.mul_(x), expected);
  }
}

TEST_CASE("pointwise ops keep channels last") {
  const auto x = rt::ones({2, 3, 4, 5}).contiguous(rt::MemoryFormat::channels_last);
  CHECK((x.exp() + rt::ones({3, 1, 1})).stride() == x.stride());
}
