
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("gradients add up over uses and over passes") {
  const Tensor x = leaf({1, 2});
  CHECK_FALSE(x.grad().defined());
  (x * x + x).sum().backward();
  CHECK(values(x.grad()) == Values{3, 5});
  (x * 10).sum().backward();
  CHECK(values(x.grad()) == Values{13, 15});
  CHECK_FALSE(x.grad().requires_grad());
}

TEST_CASE("a node runs once, after all that use it") {
  const Tensor x = leaf(1);
  Tensor y = x;
  // Following each path on its own would take 2^50 steps.
  for (int i = 0; i < 50; ++i) y = y + y;
  y.backward();
  CHECK(x.grad().item<double>() == 0x1p50);
}

TEST_CASE("leaves share no gradient with each other or with the seed") {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor seed = ones_like(a);
  (a + b).backward(seed);
  (a * 5).backward(seed);
  CHECK(values(a.grad()) == Values{6, 6});
  CHECK(values(b.grad()) == Values{1, 1});
  CHECK(values(seed) == Values{1, 1});
}

TEST_CASE("a gradient has its leaf's shape, dtype and strides") {
  const Tensor column = ones({2, 1}, {.requires_grad = true});
  const Tensor transposed = ones({3, 2}, {.dtype = float64}).t().requires_grad_();
  (column * transposed.contiguous()).sum().backward();
  CHECK(column.grad().shape() == Shape{2, 1});
  CHECK(column.grad().dtype() == float32);
  CHECK(values(column.grad()) == Values{3, 3});
  CHECK(transposed.grad().stride() == Strides{1, 2});
}

TEST_CASE("only leaves that require grad get one") {
  const Tensor x = leaf({1, 2});
  const Tensor frozen = leaf({3, 4});
  const Tensor product = x * frozen;
  CHECK(x.is_leaf());
  CHECK(product.grad_fn()->name() == "mul");
  frozen.requires_grad_(false);
  product.sum().backward();
  CHECK(values(x.grad()) == Values{3, 4});
  CHECK_FALSE(frozen.grad().defined());
  CHECK_FALSE(product.grad().defined());
  CHECK_FALSE((x > 0).requires_grad());
  CHECK_ERROR(AutogradError, "detach", product.requires_grad_(false));
  CHECK_ERROR(DTypeError, "int64", tensor({1, 2}).requires_grad_());
}

TEST_CASE("backward checks its root and its seed") {
  const Tensor y = leaf({1, 2}) * 2;
  CHECK_ERROR(AutogradError, "shape (2,)", y.backward());
  CHECK_ERROR(ShapeError, "(3,)", y.backward(ones({3})));
  CHECK_ERROR(DTypeError, "complex64", y.backward(ones({2}, {.dtype = complex64})));
  CHECK_ERROR(AutogradError, "no history", ones({}).backward());
}

TEST_CASE("NoGrad records nothing until its scope ends") {
  const Tensor x = leaf(1);
  {
    const NoGrad off;
    CHECK_FALSE((x * 2).requires_grad());
    {
      const GradMode on(true);
      CHECK((x * 2).requires_grad());
    }
    CHECK_FALSE(is_grad_enabled());
  }
  CHECK((x * 2).requires_grad());
}

TEST_CASE("detach shares the elements and cuts the history") {
  const Tensor x = leaf(3);
  CHECK(x.detach().data_ptr() == x.data_ptr());
  (x * x.detach()).backward();
  CHECK(x.grad().item<double>() == 3);
}

TEST_CASE("a second backward needs retain_graph") {
  const Tensor x = leaf(3);
  const Tensor y = x * x;
  y.backward({.retain_graph = true});
  y.backward();
  CHECK(x.grad().item<double>() == 12);
  CHECK_ERROR(AutogradError, "mul: an earlier backward has freed", y.backward());
  CHECK(is_grad_enabled());
  (x * 2).backward();
  CHECK(x.grad().item<double>() == 14);
}

TEST_CASE("create_graph gives gradients of any order") {
  const Tensor x = leaf(2);
  Tensor derivative = x * x * x * x;
  for (const double expected : {32, 48, 48, 24}) {
    derivative = autograd::grad({derivative}, {x}, {.create_graph = true})[0];
    CHECK(derivative.item<double>() == expected);
  }

  (x * x * x).backward({.create_graph = true});
  CHECK(autograd::grad({x.grad()}, {x})[0].item<double>() == 12);
}

TEST_CASE("autograd::grad returns gradients and stores none") {
  const Tensor x = leaf({1, 2});
  const Tensor inner = x * 3;
  const Tensor seed = tensor({1.0, 10.0});
  const auto grads =
      autograd::grad({inner * inner, x.sum()}, {x, inner, x}, {.grad_outputs = {seed, {}}});
  CHECK(values(grads[0]) == Values{19, 361});
  CHECK(values(grads[1]) == Values{6, 120});
  CHECK(values(grads[2]) == Values{19, 361});
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("autograd::grad runs only the nodes that lead to its inputs") {
  const Tensor x = leaf(2);
  const Tensor spoiled = leaf(0).exp();
  spoiled.detach().add_(1);
  const Tensor y = x * 5 + spoiled;
  CHECK(autograd::grad({y}, {x}, {.retain_graph = true})[0].item<double>() == 5);
  CHECK_ERROR(AutogradError, "exp: ", y.backward());
}

TEST_CASE("autograd::grad names an input that it cannot serve") {
  const Tensor x = leaf(1);
  const Tensor unused = leaf(2);
  CHECK_ERROR(AutogradError, "do not depend on input 1", autograd::grad({x * 2}, {x, unused}));
  CHECK_ERROR(AutogradError, "input 1 does not require", autograd::grad({x * 2}, {x, ones({})}));
  CHECK_ERROR(ValueError, "2 outputs", autograd::grad({x, x}, {x}, {.grad_outputs = {x}}));
  CHECK_FALSE(autograd::grad({x * 2}, {x, unused}, {.allow_unused = true})[1].defined());
}

TEST_CASE("set_grad takes only a gradient that fits") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(ShapeError, "(3,)", x.set_grad(ones({3}, x.options())));
  CHECK_ERROR(DTypeError, "float32", x.set_grad(ones({2})));
  x.set_grad(ones_like(x));
  x.sum().backward();
  CHECK(values(x.grad()) == Values{2, 2});
  x.set_grad({});
  CHECK_FALSE(x.grad().defined());
}

}  // namespace
}  // namespace retape
