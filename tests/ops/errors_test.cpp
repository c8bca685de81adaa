#include "support/check.h"

TEST_CASE("wrong shapes name the op, the rule and the values") {
  const auto x = rt::ones({2, 3});
  CHECK_ERROR(ShapeError, "matmul: inner sizes differ: (32, 128) @ (64, 10)",
              rt::matmul(rt::ones({32, 128}), rt::ones({64, 10})));
  CHECK_ERROR(ShapeError, "add: shapes (2, 3) and (4,) do not broadcast", x + rt::ones(4));
  CHECK_ERROR(ShapeError, "add_: an operand of shape (2, 2, 3)", x.add_(rt::ones({2, 2, 3})));
  CHECK_ERROR(ShapeError, "view: shape (4,) does not hold the 6 elements", x.view(4));
  CHECK_ERROR(ShapeError, "use reshape", x.t().view(6));
  CHECK_ERROR(ShapeError, "reshape: only one size can be -1", x.reshape({-1, -1}));
  CHECK_ERROR(ShapeError, "expand: shape (2, 3) cannot become (2, 4)", x.expand({2, 4}));
  CHECK_ERROR(ShapeError, "reach past the storage's 6 elements", x.as_strided(7, 1));
  CHECK_ERROR(ShapeError, "zeros: sizes cannot be negative", rt::zeros({2, -1}));
  CHECK_ERROR(ShapeError, "more elements than 64 bits", rt::empty({1L << 32, 1L << 32}));
  CHECK_ERROR(ShapeError, "tensor: 3 values do not fill shape (2, 2)",
              rt::tensor(std::vector<float>{1, 2, 3}, {2, 2}));
  CHECK_ERROR(ShapeError, "got (2, 3) and (5, 4)", rt::linear(x, rt::ones({5, 4})));
  CHECK_ERROR(ShapeError, "takes 3 channels, but the input has 2",
              rt::conv2d(rt::ones({1, 2, 5, 5}), rt::ones({4, 3, 3, 3})));
  CHECK_ERROR(ShapeError, "conv2d: a kernel that spans 3 does not fit in a size of 2",
              rt::conv2d(rt::ones({1, 1, 2, 5}), rt::ones({1, 1, 3, 3})));
  CHECK_ERROR(ShapeError, "max_pool2d: expected (channels, height, width)", rt::max_pool2d(x, 2));
  CHECK_ERROR(ShapeError, "a window misses all 1 elements",
              rt::max_pool2d(rt::ones({1, 1, 1}), 2, {.padding = 1, .dilation = 2}));
  CHECK_ERROR(ShapeError, "need a target of shape (2,), got (3,)",
              rt::cross_entropy(x, rt::tensor({0, 1, 2})));
}

TEST_CASE("wrong dtypes name the op and the way out") {
  const auto x = rt::ones({2, 2});
  const auto counts = rt::ones({2, 2}, {.dtype = rt::int64});
  CHECK_ERROR(DTypeError, "matmul: the operands are float32 and int64", rt::matmul(x, counts));
  CHECK_ERROR(DTypeError, "div_: a float32 result cannot be written to a tensor of int64",
              counts.div_(2));
  CHECK_ERROR(DTypeError, "mean: it is not defined for int64", counts.mean());
  CHECK_ERROR(DTypeError, "sub: it is not defined for bool", x - (x > 0));
  CHECK_ERROR(DTypeError, "an alpha of 0.5 cannot scale", counts.add(counts, {.alpha = 0.5}));
  CHECK_ERROR(DTypeError, "lt: it is not defined for complex64", x.to(rt::complex64) < 1);
  CHECK_ERROR(DTypeError, "where: the condition must be bool", rt::where(x, x, x));
  CHECK_ERROR(DTypeError, "class numbers as int64, got float32", rt::cross_entropy(x, x[0]));
  CHECK_ERROR(DTypeError, "the input is float32, but the weight is float64",
              rt::conv2d(x.view({1, 2, 2}), rt::ones({1, 1, 1, 1}, {.dtype = rt::float64})));
  CHECK_ERROR(DTypeError, "gather: an index must be int64", x.gather(0, x));
  CHECK_ERROR(DTypeError, "rand: it is not defined for int32", rt::rand(2, {.dtype = rt::int32}));
}

TEST_CASE("wrong dims and indices give their range") {
  const auto x = rt::ones({2, 3});
  CHECK_ERROR(IndexError, "sum: dim 2 is out of range: expected -2 to 1", x.sum(2));
  CHECK_ERROR(IndexError, "sum: dim 1 is listed twice", x.sum({1, -1}));
  CHECK_ERROR(IndexError, "softmax: dim -3 is out of range", x.softmax(-3));
  CHECK_ERROR(IndexError, "transpose: dim 2", x.transpose(0, 2));
  CHECK_ERROR(IndexError, "unsqueeze: dim 3 is out of range: expected -3 to 2", x.unsqueeze(3));
  CHECK_ERROR(IndexError, "index 3 is out of range for dim", x[{0, 3}]);
  CHECK_ERROR(IndexError, "index -3 is out of range for dim 0 of size 2", x[rt::tensor({0, -3})]);
  CHECK_ERROR(IndexError, "the indices use 3 dims", x[{0, 0, 0}]);
  CHECK_ERROR(IndexError, "argmax: dim 0 of shape (0, 2) has no element",
              rt::ones({0, 2}).argmax(0));
  CHECK_ERROR(IndexError, "target 3 of sample 1 is out of range for 3 classes",
              rt::cross_entropy(x, rt::tensor({0, 3})));
}

TEST_CASE("other bad values are refused") {
  CHECK_ERROR(ValueError, "add: input 1 is an undefined tensor", rt::ones(2).add_(rt::Tensor()));
  CHECK_ERROR(ValueError, "ragged", rt::tensor({{1, 2}, {3}}));
  CHECK_ERROR(ValueError, "the number 300 does not fit in int8",
              rt::full(2, 300, {.dtype = rt::int8}));
  CHECK_ERROR(ValueError, "steps of -1 do not lead from 0 to 5", rt::arange(0, 5, -1));
  CHECK_ERROR(ValueError, "the step must be positive", rt::ones(3).slice(0, {}, {}, -1));
  CHECK_ERROR(ValueError, "must be positive",
              rt::max_pool2d(rt::ones({1, 4, 4}), 2, {.stride = 0}));
  CHECK_ERROR(OutOfMemory, "cannot allocate", rt::empty(1L << 59, {.dtype = rt::uint8}));
}

TEST_CASE("tensors that need no memory have limits too") {
  const auto one = rt::ones(1);
  CHECK(one.expand(1L << 48).numel() == 1L << 48);
  CHECK_ERROR(ShapeError, "expand: shape (2, 281474976710656) has more than 2^48 elements",
              one.expand({2, 1L << 48}));
  CHECK_ERROR(ShapeError, "unfold: shape", one.expand(1L << 40).unfold(0, 1L << 39, 1));
  CHECK_ERROR(ShapeError, "zeros: even beside a 0", rt::zeros({0, INT64_MAX}));
  CHECK_ERROR(ShapeError, "unbind: 1073741824 parts are too many", one.expand(1L << 30).unbind());
}

TEST_CASE("strides and offsets that lead to no element do not overflow") {
  auto x = rt::tensor({7.0}).as_strided({1, 1}, {INT64_MAX, INT64_MAX});
  for (int i = 0; i < 70; ++i) x = x.diagonal().unsqueeze(0);
  CHECK(x.stride(0) >= 0);
  CHECK_SAME(x, rt::tensor({{7.0}}));
  CHECK(x.as_strided({0, 9}, {1, INT64_MAX}, INT64_MAX).select(1, 8).storage_offset() == 8);
}

TEST_CASE("a write that throws leaves its target as it was") {
  const auto x = rt::tensor({{1.0, 10.0}, {100.0, 1000.0}});
  const auto before = x.clone();
  CHECK_THROWS_AS(x.add_(x.t()), rt::ValueError);
  CHECK_ERROR(IndexError, "index 2", x.index_put_({rt::tensor({0, 2})}, 5));
  CHECK_THROWS_AS(x.copy_(rt::ones(3)), rt::ShapeError);
  CHECK_THROWS_AS(x[0].expand({3, 2}).mul_(5), rt::ShapeError);
  CHECK_THROWS_AS(x[x > 5][0] = 1, rt::IndexError);
  CHECK_THROWS_AS(rt::from_blob(static_cast<const float*>(x.data_ptr()), 4).zero_(),
                  rt::ValueError);
  CHECK_SAME(x, before);
}
