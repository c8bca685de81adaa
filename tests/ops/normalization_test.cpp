#include <cmath>

#include "ops/against_reference.h"
#include "retape/ops/interceptor.h"

namespace retape::testing {
namespace {

constexpr std::pair<DType, double> precisions[] = {{float32, 1e-5}, {float64, 1e-12}};

Tensor standardized(const Tensor& x, const Dims& dims) {
  const Tensor deviation = x - x.mean(dims, {.keepdim = true});
  return deviation / (deviation.square().mean(dims, {.keepdim = true}) + 1e-5).sqrt();
}

/// The weight and the bias follow the input.
Tensor per_channel(const Tensor& normal, const Operands& x) {
  return normal * x[1].view({-1, 1, 1}) + x[2].view({-1, 1, 1});
}

Tensor in_groups(const Tensor& x, int64_t groups) {
  return standardized(x.reshape({x.size(0), groups, -1}), 2).view(x.shape());
}

Tensor channels_innermost(const Tensor& x) { return x.contiguous(MemoryFormat::channels_last); }

Tensor in_training(const Tensor& x) { return batch_norm(x, {}, {}, {}, {}, {.training = true}); }

}  // namespace

TEST_CASE("batch norm divides by the biased variance, and tracks the unbiased one") {
  const Tensor mean = zeros(1);
  const Tensor variance = ones(1);
  const Tensor x = tensor({{2.0}, {6.0}});
  CHECK_CLOSE(batch_norm(x, mean, variance, {}, {}, {.training = true, .momentum = 0.25}),
              tensor({{-0.99999875}, {0.99999875}}));
  CHECK_SAME(mean, tensor({1.0}));
  CHECK_SAME(variance, tensor({2.75}));
  CHECK_CLOSE(batch_norm(x, mean, variance, {}, {}, {.eps = 1.25}), tensor({{0.5}, {2.5}}));
  CHECK_SAME(mean, tensor({1.0}));
}

TEST_CASE("running batch norm's op again does not move the running statistics") {
  struct Twice : Interceptor {
    TensorList forward(const OpCall& call) override {
      if (!call.in_place) call.run(call.inputs);
      return call.run(call.inputs);
    }
  } twice;
  const Tensor mean = zeros(1);
  const InterceptorScope scope(twice);
  batch_norm(tensor({{2.0}, {6.0}}), mean, ones(1), {}, {}, {.training = true, .momentum = 0.25});
  CHECK_SAME(mean, tensor({1.0}));
}

TEST_CASE("instance norm tracks the average of the samples' statistics") {
  const Tensor mean = zeros(1);
  const Tensor variance = zeros(1);
  instance_norm(tensor({{{0.0, 2.0}}, {{5.0, 9.0}}}), mean, variance, {}, {}, {.momentum = 0.5});
  CHECK_CLOSE(mean, tensor({2.0}));
  CHECK_CLOSE(variance, tensor({2.5}));
}

TEST_CASE("norms over rows match their definitions") {
  manual_seed(0);
  for (const auto& [dtype, tolerance] : precisions) {
    for (const Shape& shape : {Shape{300, 37}, Shape{21, 3}, Shape{7, 600}, Shape{3, 4200}}) {
      CAPTURE(shape);
      const int64_t n = shape[1];
      const Operands inputs = {randn(shape, {.dtype = dtype}) + 0.5, randn(n, {.dtype = dtype}),
                               randn(n, {.dtype = dtype})};
      check_against([&](const Operands& x) { return layer_norm(x[0], n, x[1], x[2]); },
                    [](const Operands& x) { return standardized(x[0], 1) * x[1] + x[2]; }, inputs,
                    tolerance);
      check_against([&](const Operands& x) { return rms_norm(x[0], n, x[1], {.eps = 0.5}); },
                    [](const Operands& x) {
                      return x[0] / (x[0].square().mean(1, {.keepdim = true}) + 0.5).sqrt() * x[1];
                    },
                    {inputs[0], inputs[1]}, tolerance);
    }
  }
}

TEST_CASE("norms over channels match their definitions in both layouts") {
  manual_seed(0);
  for (const auto& [dtype, tolerance] : precisions) {
    for (const Shape& shape : {Shape{3, 38, 3, 5}, Shape{2, 4, 47, 45}, Shape{300, 18, 1, 1},
                               Shape{37, 40, 7, 7}, Shape{11, 2, 1, 3}}) {
      for (const MemoryFormat format : {MemoryFormat::contiguous, MemoryFormat::channels_last}) {
        CAPTURE(shape);
        const RandomOptions options{.dtype = dtype};
        const Operands inputs = {(randn(shape, options) + 0.5).contiguous(format),
                                 randn(shape[1], options), randn(shape[1], options)};
        check_against(
            [](const Operands& x) {
              return batch_norm(x[0], {}, {}, x[1], x[2], {.training = true});
            },
            [](const Operands& x) { return per_channel(standardized(x[0], {0, 2, 3}), x); }, inputs,
            tolerance);
        const Tensor fixed = rand(shape[1], options) + 0.5;
        check_against([&](const Operands& x) { return batch_norm(x[0], fixed, fixed, x[1], x[2]); },
                      [&](const Operands& x) {
                        const Tensor wide = fixed.to(Device(), float64).view({-1, 1, 1});
                        return per_channel((x[0] - wide) / (wide + 1e-5).sqrt(), x);
                      },
                      inputs, tolerance);
        check_against([](const Operands& x) { return group_norm(x[0], 2, x[1], x[2]); },
                      [](const Operands& x) { return per_channel(in_groups(x[0], 2), x); }, inputs,
                      tolerance);
      }
    }
  }
}

TEST_CASE("batch norm matches its definition on a tensor that outgrows the cache") {
  manual_seed(0);
  const RandomOptions options{.dtype = float64};
  check_against(
      [](const Operands& x) { return batch_norm(x[0], {}, {}, x[1], x[2], {.training = true}); },
      [](const Operands& x) { return per_channel(standardized(x[0], {0, 2, 3}), x); },
      {randn({3, 5, 267, 265}, options) + 0.5, randn(5, options), randn(5, options)}, 1e-12);
}

TEST_CASE("a large mean does not cancel the variance") {
  // Each set holds equally many of 2^20 - 1 and 2^20 + 1, whose squares float32 cannot tell apart.
  const Tensor signs = tensor({1.0, -1.0}).repeat({4, 6, 25, 10});
  const Tensor x = signs + 0x1p20;
  const Tensor expected = signs / std::sqrt(1 + 1e-5);
  CHECK_CLOSE(layer_norm(x, {25, 20}), expected);
  CHECK_CLOSE(instance_norm(x), expected);
  for (const Tensor& input : {x, channels_innermost(x)}) {
    CHECK_CLOSE(in_training(input), expected);
    CHECK_CLOSE(group_norm(input, 3), expected);
  }
  const Tensor equal = full({3, 5, 7}, 1234.567);
  for (const Tensor& y : {layer_norm(equal, 7), group_norm(equal, 1), in_training(equal)}) {
    CHECK_SAME(y, zeros_like(equal));
  }
}

TEST_CASE("a NaN spoils only its own set") {
  const Tensor x = tensor({{1.0, nan}, {3.0, 5.0}});
  CHECK_CLOSE(layer_norm(x, 2), tensor({{nan, nan}, {-1.0, 1.0}}));
  CHECK_CLOSE(in_training(x), tensor({{-1.0, nan}, {1.0, nan}}));
}

TEST_CASE("batch norm and group norm keep channels last") {
  const Tensor x = channels_innermost(randn({2, 4, 3, 6})).requires_grad_();
  for (const Tensor& y : {in_training(x), group_norm(x, 2)}) {
    CHECK(y.stride() == x.stride());
    CHECK(autograd::grad({y.sum()}, {x})[0].stride() == x.stride());
  }
  CHECK(in_training(x.slice(3, 0, 6, 2)).stride() == Strides{36, 1, 12, 4});
  const Tensor volume = randn({2, 2, 3, 2, 4}).movedim(-1, 1);
  CHECK(in_training(volume).stride() == volume.stride());
  CHECK_CLOSE(in_training(volume), in_training(volume.contiguous()));
  CHECK(in_training(x.transpose(1, 2)).is_contiguous());
}

TEST_CASE("16-bit inputs take float32 parameters and statistics") {
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor x = tensor({{300.0, 2.0}, {-300.0, 6.0}}, {.dtype = dtype});
    const Tensor weight = full(2, 2.0, {.requires_grad = true});
    const Tensor variance = zeros(2);
    const Tensor y =
        batch_norm(x, zeros(2), variance, weight, {}, {.training = true, .momentum = 1});
    CHECK_SAME(y, tensor({{2.0, -2.0}, {-2.0, 2.0}}, {.dtype = dtype}));
    CHECK_CLOSE(variance, tensor({180000.0, 8.0}));
    CHECK_CLOSE(autograd::grad({layer_norm(x, 2, weight)[0].sum()}, {weight})[0],
                tensor({1.0, -1.0}));
  }
}

TEST_CASE("an empty batch leaves the running statistics, and gives parameters zero gradients") {
  const Tensor weight = ones(3, {.requires_grad = true});
  const Tensor running = ones(3);
  const Tensor x = empty({0, 3, 3});
  for (const Tensor& y : {batch_norm(x, running, running, weight, weight, {.training = true}),
                          instance_norm(x, running, running, weight), group_norm(x, 3, weight),
                          layer_norm(x, 3, weight), rms_norm(x, 3, weight)}) {
    CHECK(y.shape() == x.shape());
    CHECK_SAME(autograd::grad({y.sum()}, {weight})[0], zeros(3));
  }
  CHECK_SAME(running, ones(3));
}

TEST_CASE("a backward uses the running statistics as its forward found them") {
  const Tensor mean = zeros(1);
  const Tensor variance = full(1, 4.0);
  const Tensor weight = ones(1, {.requires_grad = true});
  const Tensor x = tensor({{2.0}, {6.0}});
  const Tensor y = batch_norm(x, mean, variance, weight, {}, {.eps = 0});
  batch_norm(x, mean, variance, {}, {}, {.training = true});
  CHECK_CLOSE(autograd::grad({y.sum()}, {weight})[0], tensor({4.0}));
}

TEST_CASE("norms refuse bad arguments, and leave the running statistics") {
  const Tensor x = randn({2, 4, 3});
  const Tensor mean = zeros(4);
  const BatchNormOptions training{.training = true};
  CHECK_ERROR(ShapeError, "does not end in normalized_shape (4,)", layer_norm(x, 4));
  CHECK_ERROR(ShapeError, "at least one size", rms_norm(x, {}));
  CHECK_ERROR(ShapeError, "layer_norm: expected a bias of shape (3,)",
              layer_norm(x, 3, {}, ones(4)));
  CHECK_ERROR(DTypeError, "rms_norm: expected a floating-point", rms_norm(x.to(int64), 3));
  CHECK_ERROR(ShapeError, "do not divide into 3 groups", group_norm(x, 3));
  CHECK_ERROR(ValueError, "must be positive, got 0", group_norm(x, 0));
  CHECK_ERROR(ShapeError, "expected (batch, channels, ...)", group_norm(ones(4), 1));
  CHECK_ERROR(ValueError, "more than one value", instance_norm(ones({2, 4, 1})));
  CHECK_ERROR(ValueError, "more than one value", in_training(ones({1, 4})));
  CHECK_ERROR(ValueError, "needs a running mean", batch_norm(x, {}, {}));
  CHECK_ERROR(ValueError, "or neither", batch_norm(x, mean, {}, {}, {}, training));
  CHECK_ERROR(ValueError, "eps must be", batch_norm(x, mean, mean, {}, {}, {.eps = -1}));
  CHECK_ERROR(ShapeError, "running variance of shape",
              batch_norm(x, mean, ones(3), {}, {}, training));
  CHECK_ERROR(DTypeError, "running variance is float64",
              batch_norm(x, mean, mean.to(float64), {}, {}, training));
  CHECK_ERROR(ValueError, "expanded", batch_norm(x, mean, ones(1).expand(4), {}, {}, training));
  CHECK_ERROR(AutogradError, "no gradient", batch_norm(x, mean, ones(4).requires_grad_()));
  CHECK_SAME(mean, zeros(4));
}

}  // namespace retape::testing
