#include "retape/diagnostics/gradcheck.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using namespace autograd;
using Tensors = std::vector<Tensor>;

Tensor point() { return tensor({2.0, 3.0}, {.dtype = float64}); }

/// (x y, x^2, y), whose Jacobian at the point is ((3, 2), (4, 0), (0, 1)).
Tensor three(const Tensor& p) { return stack({p[0] * p[1], p[0] * p[0], p[1]}); }

/// x^2 y, whose Hessian at the point is ((6, 4), (4, 0)).
Tensor one(const Tensor& p) { return p[0] * p[0] * p[1]; }

TEST_CASE("the Jacobian and its products") {
  const NoGrad off;
  const Tensor matrix = jacobian(three, point());
  CHECK(matrix.shape() == Shape{3, 2});
  CHECK(values(matrix) == Values{3, 2, 4, 0, 0, 1});
  const auto [output, pulled] = vjp(three, point(), point().new_tensor({1, 10, 100}));
  CHECK(values(output) == Values{6, 4, 3});
  CHECK(values(pulled) == Values{43, 102});
  CHECK(values(jvp(three, point(), point().new_tensor({1, 10})).product) == Values{23, 4, 10});
  CHECK(values(vjp(one, point()).product) == Values{12, 4});
  CHECK_FALSE(output.requires_grad());
  CHECK_FALSE(is_grad_enabled());
}

TEST_CASE("the Hessian and its products") {
  const Tensor v = point().new_tensor({1, 10});
  CHECK(values(hessian(one, point())) == Values{6, 4, 4, 0});
  CHECK(values(hvp(one, point(), v).product) == Values{46, 4});
  CHECK(values(vhp(one, point(), v).product) == Values{46, 4});
  CHECK(values(hessian([](const Tensor& p) { return p.sum(); }, point())) == Values{0, 0, 0, 0});
}

TEST_CASE("several inputs and outputs give blocks, with zeros where nothing depends") {
  const Tensor x = point().requires_grad_();
  const auto f = [](const Tensor& a, const Tensor& b) { return Tensors{a.dot(b), a, a > 0}; };
  const auto blocks = jacobian(f, {x, x});
  CHECK(values(blocks[0][0]) == Values{2, 3});
  CHECK(values(blocks[1][0]) == Values{1, 0, 0, 1});
  CHECK(values(blocks[1][1]) == Values{0, 0, 0, 0});
  CHECK(values(jacobian(f, {x, x}, {.create_graph = true})[0][1]) == Values{2, 3});
  CHECK(values(jvp(f, {x, x}, {ones_like(x), zeros_like(x)}).product[0]) == Values{5});
  CHECK_ERROR(AutogradError, "strict", jacobian(f, {x, x}, {.strict = true}));
  CHECK_FALSE(x.grad().defined());
  CHECK(jacobian([](const Tensor& p) { return p.slice(0, 0, 0); }, x).shape() == Shape{0, 2});
}

TEST_CASE("with create_graph the results have derivatives of their own") {
  const auto f = [](const Tensor& p) { return (p.sin() * p.flip(0)).exp(); };
  const auto sum = [&](const Tensor& p) { return f(p).sum(); };
  const auto all = [&](const Tensor& p, const Tensor& v) {
    constexpr FunctionalOptions recorded{.create_graph = true};
    return Tensors{vjp(f, p, v, recorded).product, jvp(f, p, v, recorded).product,
                   hvp(sum, p, v, recorded).product, jacobian(f, p, recorded),
                   hessian(sum, p, recorded)};
  };
  CHECK(gradcheck(all, {(point() / 4).requires_grad_(), point().requires_grad_()}));
}

TEST_CASE("arguments that do not fit are named") {
  CHECK_ERROR(ValueError, "vjp: v may be left out only", vjp(three, point()));
  CHECK_ERROR(ShapeError, "jvp: v has shape (3,) where input 0", jvp(three, point(), ones(3)));
  CHECK_ERROR(ShapeError, "hessian: the function must return one", hessian(three, point()));
  CHECK_ERROR(DTypeError, "jacobian: input 0", jacobian(three, arange(2)));
  CHECK_ERROR(ValueError, "pass the inputs as a vector",
              jacobian([](const Tensor& p) { return p.unbind(0); }, point()));
}

}  // namespace
}  // namespace retape
