
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("a leaf that requires grad is written only under NoGrad") {
  const Tensor x = leaf({1, 2});
  CHECK_ERROR(AutogradError, "a leaf that requires grad", x.add_(1));
  CHECK_ERROR(AutogradError, "a view of a leaf", x[0] = 5);
  CHECK(values(x) == Values{1, 2});
  const NoGrad off;
  x[0] = 5;
  CHECK(values(x.add_(1)) == Values{6, 3});
  CHECK(x.is_leaf());
}

TEST_CASE("changing a saved tensor fails the backward, which names both ops") {
  const Tensor x = leaf({1, 2});
  const Tensor factor = ones_like(x);
  const Tensor loss = (x * factor).sum();
  SUBCASE("directly") {
    factor.add_(1);
    CHECK_ERROR(AutogradError, "changed in place by add", loss.backward());
  }
  SUBCASE("through a detached view") {
    factor.detach().select(0, 1).mul_(2);
    CHECK_ERROR(AutogradError, "mul: a tensor of shape (2,)", loss.backward());
  }
  SUBCASE("from outside") {
    factor.bump_version();
    CHECK_ERROR(AutogradError, "bump_version", loss.backward());
  }
}

TEST_CASE("a tensor that no wanted gradient needs may change") {
  const Tensor x = leaf({1, 2});
  const Tensor doubled = x * 2;
  const Tensor loss = (doubled * full_like(x, 3)).sum();
  doubled.add_(1);
  loss.backward();
  CHECK(values(x.grad()) == Values{6, 6});
}

TEST_CASE("an in-place op keeps the old value that it needs") {
  const Tensor x = leaf({2, 3});
  const Tensor y = x.clone();
  y.mul_(y).mul_(x).sum().backward();
  CHECK(values(x.grad()) == Values{12, 27});
}

TEST_CASE("a write through a view reroutes its root's gradient") {
  const Tensor x = leaf({{1, 2}, {3, 4}});
  const Tensor v = leaf({5, 6});
  const Tensor y = x.clone();
  y.t()[0] = v * 2;
  y[1].mul_(10);
  y.sum().backward();
  CHECK(values(y) == Values{10, 2, 120, 40});
  CHECK(values(x.grad()) == Values{0, 1, 0, 10});
  CHECK(values(v.grad()) == Values{2, 20});
}

TEST_CASE("a view follows later writes to its root") {
  const Tensor x = leaf({1, 2, 3});
  const Tensor y = x.clone();
  const Tensor tail = y.slice(0, 1);
  const Tensor before = tail.sum();
  y.mul_(4);
  y.slice(0, 0, 2).mul_(2);
  (before + tail.sum()).backward();
  CHECK(values(x.grad()) == Values{0, 9, 5});
}

TEST_CASE("a plain buffer and its views gain a history when written to") {
  const Tensor x = leaf({1, 2});
  const Tensor buffer = zeros({2, 2}, x.options());
  const Tensor column = buffer.select(1, 0);
  CHECK_FALSE(column.requires_grad());
  buffer[1] = x * x;
  CHECK(column.requires_grad());
  column.sum().backward();
  CHECK(values(x.grad()) == Values{2, 0});
}

TEST_CASE("writes through views have second derivatives") {
  const Tensor x = leaf({2, 3});
  const Tensor y = x * x;
  y[0].mul_(x[1]);
  const Tensor first = autograd::grad({y.sum()}, {x}, {.create_graph = true})[0];
  CHECK(values(first) == Values{12, 10});
  CHECK(values(autograd::grad({first.sum()}, {x})[0]) == Values{10, 6});
}

TEST_CASE("a view made under NoGrad takes no recorded write") {
  const Tensor y = leaf({1, 2}) * 1;
  Tensor view;
  {
    const NoGrad off;
    view = y.select(0, 0);
  }
  CHECK_ERROR(AutogradError, "made under NoGrad", view.mul_(2));
  CHECK(values(y) == Values{1, 2});
}

TEST_CASE("a view given requires_grad is a leaf of its own") {
  const Tensor base = tensor({1.0, 2.0, 3.0});
  const Tensor part = base.slice(0, 1).requires_grad_();
  (part * part).sum().backward();
  CHECK(values(part.grad()) == Values{4, 6});
  CHECK_FALSE(base.requires_grad());
}

}  // namespace
}  // namespace retape
