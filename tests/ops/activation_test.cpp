#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

using Function = Tensor (*)(const Tensor&);

Tensor gelu_erf(const Tensor& x) { return gelu(x); }
Tensor gelu_tanh(const Tensor& x) { return gelu(x, {.approximate = GeluApproximation::tanh}); }
Tensor plain_softplus(const Tensor& x) { return softplus(x); }
Tensor plain_elu(const Tensor& x) { return elu(x); }

/// The derivative of that order at each element.
Tensor derivative(Function function, const Tensor& at, int order = 1) {
  const Tensor x = at.detach().requires_grad_();
  Tensor y = function(x);
  for (; order > 0; --order) y = autograd::grad({y.sum()}, {x}, {.create_graph = order > 1})[0];
  return y;
}

}  // namespace

TEST_CASE("activations have PyTorch's values") {
  const Tensor x = tensor({-2.0, 0.5});
  CHECK_CLOSE(selu(x), tensor({-1.52016647, 0.52535049}));
  CHECK_CLOSE(gelu_erf(x), tensor({-0.04550026, 0.34573123}));
  CHECK_CLOSE(gelu_tanh(x), tensor({-0.04540231, 0.34571401}));
  CHECK_CLOSE(mish(x), tensor({-0.25250148, 0.37524521}));
  CHECK_CLOSE(leaky_relu(x), tensor({-0.02, 0.5}));
  CHECK_CLOSE(softplus(x, {.beta = -2, .threshold = 1}), tensor({-2.0, -0.15663084}));
  CHECK_CLOSE(glu(tensor({6.0, 8.0, 0.0, inf})), tensor({3.0, 8.0}));
  CHECK_CLOSE(prelu(-ones({1, 2, 2}), tensor({2.0, 3.0})), tensor({{{-2.0, -2.0}, {-3.0, -3.0}}}));
}

TEST_CASE("saturated activations and their derivatives stay finite") {
  const Tensor x = tensor({-300.0, 0.0, 300.0});
  CHECK_CLOSE(softplus(x), tensor({0.0, 0.69314718, 300.0}));
  CHECK_CLOSE(derivative(plain_softplus, x), tensor({0.0, 0.5, 1.0}));
  CHECK_CLOSE(derivative(sigmoid, x), tensor({0.0, 0.25, 0.0}));

  const Tensor far = tensor({-3e38, -1e15, -300.0, 300.0, 1e15, 3e38});
  for (const Function function : {gelu_erf, gelu_tanh, silu, mish, plain_softplus, hardswish}) {
    CHECK_CLOSE(function(far), relu(far));
    CHECK_CLOSE(derivative(function, far), (far > 0).to(float32));
  }
  for (const Function function :
       {gelu_erf, gelu_tanh, silu, mish, plain_softplus, plain_elu, selu, logsigmoid}) {
    CHECK_CLOSE(derivative(function, far.slice(0, 1, -1), 2), zeros(4));
  }
}

TEST_CASE("activations take their limits at infinities, and pass NaN on") {
  const Tensor x = tensor({-inf, inf, nan});
  for (const Function function : {gelu_erf, gelu_tanh, silu, mish, hardswish}) {
    CHECK_CLOSE(function(x), tensor({0.0, inf, nan}));
    CHECK_CLOSE(derivative(function, x.slice(0, 0, 2)), tensor({0.0, 1.0}));
    CHECK_CLOSE(derivative(function, x.slice(0, 0, 2), 2), zeros(2));
  }
  CHECK_SAME(elu(x), tensor({-1.0, inf, nan}));
  CHECK_SAME(softplus(x), tensor({0.0, inf, nan}));
  CHECK_SAME(logsigmoid(x), tensor({-inf, 0.0, nan}));
  CHECK_SAME(hardsigmoid(x), tensor({0.0, 1.0, nan}));
  CHECK_SAME(relu6(x), tensor({0.0, 6.0, nan}));
  CHECK_SAME(leaky_relu(x), x);
}

TEST_CASE("at a kink the gradient is PyTorch's") {
  CHECK_CLOSE(derivative(relu6, tensor({0.0, 6.0})), zeros(2));
  CHECK_CLOSE(derivative(hardsigmoid, tensor({-3.0, 3.0})), zeros(2));
  CHECK_CLOSE(derivative(hardswish, tensor({-3.0, 3.0})), tensor({0.0, 1.0}));
  CHECK_CLOSE(derivative(selu, zeros(1)), tensor({1.75809934}));
  CHECK_CLOSE(derivative([](const Tensor& x) { return leaky_relu(x); }, zeros(1)), tensor({0.01}));
}

TEST_CASE("hardtanh keeps an integer dtype") {
  CHECK_SAME(hardtanh(tensor({-3, 0, 3}), {-1.5, 1.5}), tensor({-1, 0, 1}));
  CHECK_SAME(relu6_(tensor({9, 2}).to(uint8)), tensor({6, 2}).to(uint8));
  CHECK_SAME(hardtanh(ones(1).to(uint8), {-0.5, 0.5}), zeros(1).to(uint8));
  CHECK_ERROR(ValueError, "hardtanh: uint8 cannot hold", hardtanh(ones(1).to(uint8)));
  CHECK_ERROR(ValueError, "does not fit in int8", hardtanh(ones(1).to(int8), {-300, 300}));
}

TEST_CASE("silu takes complex numbers, but not their gradients") {
  const Tensor z = complex(tensor({-2.0, 0.5}), tensor({1.0, -3.0}));
  CHECK_CLOSE(silu(z), z / (1 + exp(-z)));
  CHECK_ERROR(AutogradError, "no derivative for complex64", silu(z.requires_grad_()));
}

TEST_CASE("activations refuse bad operands") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(DTypeError, "gelu: it is not defined for int64", gelu(x.to(int64)));
  CHECK_ERROR(DTypeError, "relu6: it is not defined for bool", relu6(x > 0));
  CHECK_ERROR(ValueError, "min_val 1 is above max_val 0", hardtanh_(x, {1, 0}));
  CHECK_ERROR(ShapeError, "one for each channel, got shape (2", prelu(x, ones(2)));
  CHECK_ERROR(ShapeError, "glu: dim -1 must have an even size", glu(x));
  CHECK_ERROR(IndexError, "glu", glu(x, 2));
}

TEST_CASE("dropout keeps the elements whose uniform number is low, and scales them") {
  const Tensor x = (1 + rand({7, 1433})).requires_grad_();
  manual_seed(3);
  const Tensor kept = rand(x.shape()) < 0.75;
  const Tensor next = rand(2);
  manual_seed(3);
  const Tensor y = dropout(x, {.p = 0.25});
  CHECK_SAME(rand(2), next);
  CHECK_CLOSE(y, where(kept, x / 0.75, 0));
  y.sum().backward();
  CHECK_CLOSE(x.grad(), kept / 0.75);
}

TEST_CASE("dropout draws nothing when the result is certain") {
  const Tensor x = ones({2, 3});
  const GeneratorState before = default_generator().get_state();
  CHECK(dropout(x, {.training = false}).is_same(x));
  CHECK(dropout2d(x, {.p = 0}).is_same(x));
  CHECK_SAME(dropout(x, {.p = 1}), zeros({2, 3}));
  CHECK_ERROR(ValueError, "dropout: p must lie between 0 and 1", dropout(x, {.p = nan}));
  CHECK_ERROR(DTypeError, "dropout2d: it is not defined for int64", dropout2d(x.to(int64)));
  CHECK_ERROR(ShapeError, "(batch, channels, ...)", dropout2d(ones(3)));
  CHECK(default_generator().get_state() == before);
}

TEST_CASE("dropout2d drops whole channels, and keeps the layout") {
  const Tensor x = ones({4, 8, 3, 2}).contiguous(MemoryFormat::channels_last);
  const Tensor y = dropout2d(x);
  CHECK(y.stride() == x.stride());
  CHECK(dropout(x).stride() == x.stride());
  CHECK_SAME(y.amin({2, 3}), y.amax({2, 3}));
  CHECK(values(y.unique().values) == Values{0, 2});
  CHECK(dropout2d(x, {.inplace = true}).is_same(x));
  CHECK(values(x.unique().values) == Values{0, 2});
}

TEST_CASE("normalize and cosine_similarity are finite at a zero vector") {
  const Tensor x = tensor({{0.0, 0.0}, {3.0, 4.0}});
  CHECK_CLOSE(normalize(x), tensor({{0.0, 0.0}, {0.6, 0.8}}));
  CHECK_SAME(normalize(x.to(float16) * 1000)[0], zeros(2).to(float16));

  const Tensor small = tensor({{0.0, 0.0}, {0.1, 0.2}}, {.requires_grad = true});
  const Tensor similarity = cosine_similarity(small, tensor({1.0, 2.0}), 1, {.eps = 0.5});
  similarity.sum().backward();
  CHECK_CLOSE(similarity, tensor({0.0, 0.4472136}));
  CHECK_CLOSE(small.grad(), tensor({{0.8944272, 1.7888544}, {0.4944272, 0.9888544}}));
  CHECK_ERROR(IndexError, "normalize", normalize(ones(3)));
  CHECK_ERROR(ShapeError, "cosine_similarity", cosine_similarity(x, ones(3)));
}

}  // namespace retape::testing
