// Clipping and scaling.

#include <cmath>

#include "optim/descent.h"
#include "retape/optim/clip_grad.h"
#include "retape/optim/grad_scaler.h"
#include "retape/optim/sgd.h"

namespace retape {
namespace {

using namespace testing;

Tensor with_grad(const Nested& grad, DType dtype = float64) {
  const Tensor slopes = tensor(grad, {.dtype = dtype});
  Tensor parameter = zeros_like(slopes).requires_grad_();
  parameter.set_grad(slopes);
  return parameter;
}

TEST_CASE("clipping by norm treats the gradients as one vector") {
  const Tensor a = with_grad({3, 0});
  const Tensor b = with_grad({-4}, float32);
  const std::vector<Tensor> parameters = {a, b, a, start(), with_grad({})};
  CHECK(nn::clip_grad_norm_(parameters, 6).item<double>() == 5);
  CHECK(nn::clip_grad_norm_(parameters, inf, {.norm_type = inf}).item<double>() == 4);
  CHECK(values(a.grad()) == Values{3, 0});
  CHECK(nn::clip_grad_norm_(parameters, 3.5, {.norm_type = 1}).item<double>() == 7);
  check_near(cat({a.grad(), b.grad()}), {1.5, 0, -2}, 1e-6);
  CHECK(nn::clip_grad_norm_({start()}, 1).item<double>() == 0);
}

TEST_CASE("clipping by norm scales down finite gradients of any size") {
  struct Exploded {
    DType dtype;
    double unit;
    double max_norm;
  };
  // The squares overflow, then the norm does, and then the factor is subnormal or less.
  for (const auto [dtype, unit, max_norm] : {Exploded{float32, 1e20, 1},
                                             {float32, 8e37, 1},
                                             {float32, 1e37, 1e-9},
                                             {float16, 16000, 1e-3},
                                             {float64, 4e307, 1e-30}}) {
    const Tensor a = with_grad({3 * unit, 0.0}, dtype);
    const Tensor b = with_grad({-4 * unit}, dtype);
    const Tensor norm = nn::clip_grad_norm_({a, b}, max_norm, {.error_if_nonfinite = true});
    CHECK_CLOSE(norm, tensor(5 * unit, {.dtype = dtype}));
    check_near(cat({a.grad(), b.grad()}).to(float64) / max_norm, {0.6, 0, -0.8},
               dtype == float16 ? 1e-3 : 1e-6);
  }
}

TEST_CASE("clipping by norm can refuse a norm that is not finite") {
  const Tensor p = with_grad({1, inf});
  CHECK_ERROR(ValueError, "is inf", nn::clip_grad_norm_({p}, 1, {.error_if_nonfinite = true}));
  CHECK_ERROR(ValueError, "max_norm", nn::clip_grad_norm_({p}, -1));
  CHECK(values(p.grad()) == Values{1, inf});
}

TEST_CASE("clipping by value clamps each element") {
  const Tensor p = with_grad({-3, 0.5, inf});
  nn::clip_grad_value_({p, start()}, 2);
  CHECK(values(p.grad()) == Values{-2, 0.5, 2});
  CHECK_ERROR(ValueError, "clip_value", nn::clip_grad_value_({p}, NAN));
}

TEST_CASE("a scaler saves a gradient that float16 would lose") {
  const auto stepped = [](bool enabled) {
    const Tensor p = zeros({1}, {.requires_grad = true});
    optim::SGD sgd({p}, {.lr = 1});
    amp::GradScaler scaler({.enabled = enabled});
    scaler.scale(p.to(float16).to(float32).sum() * 0x1p-30).backward();
    CHECK(scaler.step(sgd));
    scaler.update();
    return p.item<double>();
  };
  CHECK(stepped(false) == 0);
  CHECK(stepped(true) == -0x1p-30);
  CHECK(amp::GradScaler().scale(tensor(2.0, {.dtype = float16})).item<double>() == 131072);
}

TEST_CASE("a scaler skips an overflow, backs off, and grows again") {
  const Tensor p = leaf(0.0);
  optim::SGD sgd({p}, {.lr = 1});
  StateDict saved = amp::GradScaler({.init_scale = 8, .growth_interval = 2}).state_dict();
  Values scales;
  for (const double slope : {1.0, inf, testing::nan, 1.0, 1.0, 1.0}) {
    amp::GradScaler scaler;
    scaler.load_state_dict(saved);
    sgd.zero_grad();
    scaler.scale(p * slope).backward();
    CHECK(scaler.step(sgd) == std::isfinite(slope));
    scaler.update();
    saved = scaler.state_dict();
    scales.push_back(scaler.get_scale());
  }
  CHECK(scales == Values{8, 4, 2, 2, 4, 4});
  CHECK(p.item<double>() == -4);
}

TEST_CASE("a scaler unscales once, and refuses calls out of order") {
  const Tensor p = with_grad({8});
  optim::SGD sgd({p}, {.lr = 1});
  amp::GradScaler scaler({.init_scale = 4});
  CHECK_ERROR(ValueError, "comes after step", scaler.update());
  scaler.unscale_(sgd);
  CHECK_ERROR(ValueError, "unscaled already", scaler.unscale_(sgd));
  scaler.step(sgd);
  CHECK_ERROR(ValueError, "stepped already", scaler.step(sgd));
  CHECK(values(p) == Values{-2});

  optim::SGD narrow({with_grad({1}, float16)});
  CHECK_ERROR(DTypeError, "float16 gradient", scaler.step(narrow));
  CHECK_ERROR(ValueError, "must be positive", scaler.update(0));
  CHECK_ERROR(ValueError, "disabled", scaler.load_state_dict({}));
  CHECK(scaler.get_scale() == 4);
}

}  // namespace
}  // namespace retape
