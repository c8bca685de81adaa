#include "retape/autograd/forward_ad.h"

#include <thread>

#include "retape/optim/sgd.h"
#include "support/values.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using namespace autograd::forward_ad;

Tensor tangent_of(const Tensor& dual) { return unpack_dual(dual).tangent; }

TEST_CASE("a dual tensor carries its tangent through ops, until its level ends") {
  const Tensor x = doubles({3});
  const Tensor t = doubles({3});
  Tensor y;
  {
    const DualLevel level;
    y = make_dual(x, t).sin() * x;
    const auto [primal, tangent] = unpack_dual(y);
    CHECK_CLOSE(primal, x.sin() * x);
    CHECK_CLOSE(tangent, x.cos() * t * x);
    for (const Tensor& constant : {x, primal, y.detach(), y.detach()[0], y > 0}) {
      CHECK_FALSE(tangent_of(constant).defined());
    }
  }
  CHECK_FALSE(tangent_of(y).defined());
  const DualLevel next;
  CHECK_FALSE(tangent_of(y * 2).defined());
}

TEST_CASE("make_dual checks its arguments") {
  CHECK_ERROR(AutogradError, "needs an open dual level", make_dual(ones(2), ones(2)));
  const DualLevel level;
  CHECK_ERROR(ShapeError, "cannot have a tangent of shape", make_dual(ones(2), ones(3)));
  CHECK_ERROR(DTypeError, "cannot have a tangent", make_dual(arange(2), ones(2)));
  CHECK(tangent_of(make_dual(ones(2), doubles({2}))).dtype() == float32);
  CHECK_ERROR(AutogradError, "a vmap inside the dual level",
              func::vmap([](const Tensor& x) { return make_dual(x, x); })(ones({2, 2})));
}

TEST_CASE("a write changes neither the given tangent nor another tensor's") {
  const Tensor t = ones(3);
  const DualLevel level;
  const Tensor x = make_dual(zeros(3), t);
  const Tensor y = x + 1;
  y[0].mul_(5);
  x[1] = 0;
  CHECK(values(tangent_of(y)) == Values{5, 1, 1});
  CHECK(values(tangent_of(x)) == Values{1, 0, 1});
  CHECK(values(t) == Values{1, 1, 1});

  const Tensor plain = zeros({2, 3});
  const Tensor column = plain.select(1, 0);
  plain[1] = y;
  CHECK(values(tangent_of(column)) == Values{0, 5});
}

TEST_CASE("primals with gaps or expanded dims, and tangents at any strides") {
  const Tensor t = doubles({3, 2}).t();
  for (const Tensor& x : {doubles({2, 6}).slice(1, 0, 6, 2), doubles({3}).expand({2, 3})}) {
    const DualLevel level;
    const Tensor dual = make_dual(x, t);
    CHECK_SAME(tangent_of(dual[1]), t[1]);
    CHECK_SAME(tangent_of(dual.t().flatten()), t.t().flatten());
  }
}

TEST_CASE("forward mode and the tape work on the same tensors, in either order") {
  const Tensor x = leaf({1, 2});
  const Tensor t = leaf({3, 4});
  const DualLevel level;
  const Tensor cubes = make_dual(x, t).pow(3).sum();
  const std::vector<Tensor> of_tangent =
      autograd::grad({tangent_of(cubes)}, {x, t}, {.retain_graph = true});
  CHECK(values(of_tangent[0]) == Values{18, 48});
  CHECK(values(of_tangent[1]) == Values{3, 12});
  cubes.backward({.retain_graph = true});
  cubes.backward();
  CHECK(values(x.grad()) == Values{6, 24});
  CHECK(values(tangent_of(x.grad())) == Values{36, 96});
  CHECK_ERROR(AutogradError, "would drop the tangent", optim::SGD({x}, {.lr = 1}).step());
}

TEST_CASE("NoGrad does not stop tangents, except in autograd::jvp, which follows the tape") {
  const auto function = [](const Tensor& x) {
    Tensor factor;
    {
      const NoGrad off;
      factor = x * 1;
    }
    return x * factor;
  };
  const Tensor x = tensor({3.0});
  CHECK(values(func::jvp(function, x, ones(1)).second) == Values{6});
  CHECK(values(autograd::jvp(function, x, ones(1)).product) == Values{3});
}

TEST_CASE("a tangent that the tape has saved does not keep its primal alive") {
  bool is_freed = false;
  {
    const OnHost on_host;
    double element = 1;
    const Tensor x = from_blob(
        &element, {1},
        {.deleter = [](void* flag) { *static_cast<bool*>(flag) = true; }, .context = &is_freed});
    const DualLevel level;
    (make_dual(leaf({1}), leaf({1})) * x).exp().exp();
  }
  CHECK(is_freed);
}

TEST_CASE("tangents that PyTorch gets wrong") {
  const Tensor z = complex(tensor({-1.3}), tensor({-2.2})).to(complex128);
  const Tensor step = complex(tensor({0.3}), tensor({0.7})).to(complex128);
  const DualLevel level;
  CHECK_CLOSE(tangent_of(silu(make_dual(z, step))),
              (silu(z + 1e-6 * step) - silu(z - 1e-6 * step)) / 2e-6);
  CHECK(values(tangent_of(make_dual(ones(1), ones(1)).logical_not_())) == Values{0});
}

TEST_CASE("elements that only as_strided reaches have no tangent") {
  const DualLevel level;
  const Tensor part = make_dual(zeros(4).slice(0, 1, 3), tensor({5.0, 6.0}));
  CHECK(values(tangent_of(part.as_strided(4, 1, 0))) == Values{0, 5, 6, 0});
  CHECK(values(tangent_of(part)) == Values{5, 6});
}

TEST_CASE("an op without a derivative refuses a tangent") {
  const DualLevel level;
  const Tensor x = make_dual(ones(2), ones(2));
  CHECK_ERROR(AutogradError, "has no derivative", x.unique());
  CHECK_ERROR(AutogradError, "has no derivative",
              x.scatter(0, arange(2), x, {.reduce = ScatterReduce::multiply}));
  CHECK_ERROR(AutogradError, "no derivative in the weight",
              nll_loss(ones({1, 2}), arange(1), {.weight = x}));
}

TEST_CASE("autograd::jvp follows work on another thread") {
  const Tensor x = doubles({3});
  const auto cubed_elsewhere = [](const Tensor& a) {
    Tensor cube;
    std::thread([&] { cube = a.pow(3); }).join();
    return cube;
  };
  const auto with_a_term = [&](const Tensor& a) { return cubed_elsewhere(a) + a; };
  CHECK_CLOSE(autograd::jvp(cubed_elsewhere, x, ones_like(x)).product, 3 * x.square());
  CHECK_CLOSE(autograd::jvp(with_a_term, x, ones_like(x)).product, 3 * x.square() + 1);
}

}  // namespace
}  // namespace retape::testing
