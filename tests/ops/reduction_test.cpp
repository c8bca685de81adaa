#include <cmath>
#include <complex>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

template <class Function>
Tensor gradient(const Nested& numbers, const Function& function) {
  const Tensor x = leaf(numbers);
  function(x).sum().backward();
  return x.grad().to(float32);
}

#define GRADIENT(expression, ...) gradient(__VA_ARGS__, [](const Tensor& x) { return expression; })

}  // namespace

TEST_CASE("reductions agree with a loop over slices, whatever the layout") {
  manual_seed(0);
  for (const Shape& shape : {Shape{700, 3}, {3, 700}, {40, 17, 5}, {2, 9, 600}, {300, 2, 2}}) {
    for (const DType dtype : {float32, float64, int8, int64}) {
      const Tensor plain = randint(-50, 50, shape).to(dtype);
      for (const Tensor& x : {plain, plain.T(), plain.slice(-1, 0, {}, 2)}) {
        for (int64_t dim = 0; dim < x.dim(); ++dim) {
          INFO(to_string(x.shape()), " ", to_string(dtype), " ", dim);
          Tensor total = zeros_like(x.select(dim, 0), {.dtype = float64});
          Tensor top = x.select(dim, 0);
          Tensor where_top = zeros_like(top, {.dtype = int64});
          for (int64_t i = 0; i < x.size(dim); ++i) {
            total += x.select(dim, i);
            where_top = where(x.select(dim, i) > top, i, where_top);
            top = maximum(top, x.select(dim, i));
          }
          CHECK_SAME(x.sum(dim).to(float64), total);
          CHECK_SAME(x.cumsum(dim).select(dim, -1).to(float64), total);
          CHECK_SAME(x.amax(dim), top);
          CHECK_SAME((-x).amin(dim), -top);
          CHECK_SAME(x.argmax(dim), where_top);
          CHECK_SAME((-x).argmin(dim), where_top);
        }
      }
    }
  }
}

TEST_CASE("sums of bools and of complex numbers agree with sums of doubles") {
  manual_seed(0);
  for (const Shape& shape : {Shape{2, 1}, {700, 3}, {3, 1301}, {40, 77}}) {
    const Tensor real = randint(-50, 50, shape).to(float64);
    const Tensor imaginary = randint(-50, 50, shape).to(float64);
    for (const Dims& dims : {Dims{0}, Dims{1}, Dims{0, 1}}) {
      CHECK_SAME((real > 0).sum(dims).to(float64), real.clamp(0, 1).sum(dims));
      for (const DType dtype : {complex64, complex128}) {
        const Tensor sum = (real + imaginary * std::complex<double>(0, 1)).to(dtype).sum(dims);
        CHECK_SAME(sum.real().to(float64), real.sum(dims));
        CHECK_SAME(sum.imag().to(float64), imaginary.sum(dims));
      }
    }
  }
}

TEST_CASE("argmax does not take opposite infinities for NaN") {
  const Tensor x = zeros(200);
  x[3] = -inf;
  x[131] = inf;
  CHECK(x.argmax().item<int64_t>() == 131);
  CHECK(x.argmin().item<int64_t>() == 3);
  x[190] = nan;
  CHECK(x.argmax().item<int64_t>() == 190);
}

TEST_CASE("NaN and infinity count at every place of a row or a column") {
  for (const DType dtype : {float32, float64}) {
    for (const int64_t length : {2, 3, 8, 16, 19, 35, 150}) {
      INFO(to_string(dtype), " ", length);
      const Tensor diagonal = eye(length, {.dtype = bool_});
      const auto with = [&](double special) { return where(diagonal, special, -1.0).to(dtype); };
      const auto all = [&](double value) { return full(length, value, {.dtype = dtype}); };
      for (const int64_t dim : {0, 1}) {
        for (const double special : {nan, inf}) {
          CHECK_SAME(with(special).sum(dim), all(special));
          CHECK_SAME(with(special).amax(dim), all(special));
          CHECK_SAME(with(-special).amin(dim), all(-special));
          CHECK_SAME(with(special).logsumexp(dim), all(special));
          CHECK_SAME(with(special).argmax(dim), arange(length));
          CHECK_SAME(with(-special).argmin(dim), arange(length));
          CHECK(with(special).softmax(dim).isnan().all().item<bool>());
          CHECK(with(special).log_softmax(dim).isnan().all().item<bool>());
        }
        const double share = 1.0 / static_cast<double>(length - 1);
        const Tensor expected = where(diagonal, 0, all(share));
        CHECK_CLOSE(with(-inf).softmax(dim), expected);
        CHECK_CLOSE(with(-inf).log_softmax(dim), expected.log());
        CHECK_SAME(with(-inf).fill_(-inf).argmax(dim), zeros(length, {.dtype = int64}));
        CHECK_SAME(with(nan).fill_(nan).argmin(dim), zeros(length, {.dtype = int64}));
        CHECK(with(-inf).fill_(-inf).softmax(dim).isnan().all().item<bool>());
      }
    }
  }
  const Tensor twice = full(35, -1.0);
  twice[tensor({2, 34})] = nan;
  CHECK(std::isnan(twice.max().item<float>()));
  CHECK(twice.argmax().item<int>() == 2);
}

TEST_CASE("softmax along an outer dim is softmax along rows") {
  manual_seed(0);
  const Tensor x = randn({2, 7, 5, 4}) * 30;
  for (const int64_t dim : {0, 1, 2}) {
    const Tensor rows = x.transpose(dim, -1);
    CHECK_CLOSE(x.softmax(dim), rows.softmax(-1).transpose(dim, -1));
    CHECK_CLOSE(x.log_softmax(dim), rows.log_softmax(-1).transpose(dim, -1));
  }
}

TEST_CASE("long and narrow sums keep their digits") {
  CHECK_CLOSE(full({200000, 2}, 0.7).mean(0), tensor({0.7, 0.7}), {1e-6, 0});
  CHECK_CLOSE(full(200000, 0.7).cumsum(0)[-1], tensor(140000.0), {1e-6, 0});
  CHECK(full(8, 30000, {.dtype = float16}).mean().item<double>() == 30000);
  CHECK(ones(1024, {.dtype = bfloat16}).sum().item<double>() == 1024);
  CHECK(ones(1024, {.dtype = bfloat16}).cumsum(0)[-1].item<double>() == 1024);
  CHECK(tensor({3e4, 3e4}, {.dtype = float16}).norm().item<double>() == 42432);
  CHECK(tensor({256.0, 256.0, 0.25}, {.dtype = float16}).prod().item<double>() == 16384);
}

TEST_CASE("a 0-d tensor takes dim 0 and -1") {
  const Tensor x = tensor(6.0);
  for (const int64_t dim : {0, -1}) {
    CHECK_SAME(x.softmax(dim), tensor(1.0));
    CHECK_SAME(x.log_softmax(dim), tensor(0.0));
    for (const Tensor& same : {x.sum(dim), x.prod(dim), x.cumsum(dim), x.cumprod(dim), x.amax(dim),
                               x.norm(2, dim), x.logsumexp(dim), x.median(dim).values,
                               x.min(dim).values, x.sort(dim).values, x.topk(1, dim).values}) {
      CHECK_SAME(same, x);
    }
  }
  CHECK_ERROR(IndexError, "cumsum: dim 1", x.cumsum(1));
}

TEST_CASE("reducing nothing gives the identity, or an error if there is none") {
  const Tensor none = zeros({0, 2});
  CHECK_SAME(none.prod(0), ones(2));
  CHECK_SAME(none.norm(3, 0), zeros(2));
  CHECK_SAME(none.logsumexp(0), full(2, -inf));
  CHECK_SAME(none.var(0, {.correction = -1}), full(2, nan));
  CHECK_SAME(none.all(0), full(2, true));
  CHECK_SAME(none.any(0), full(2, false));
  CHECK_SAME(none.count_nonzero(), tensor(0));
  CHECK_SAME(none.median(), tensor(nan));
  CHECK_SAME(none.amax(1), zeros(0));
  CHECK_SAME(none.cumprod(0), none);
  CHECK_SAME(none.norm("nuc"), tensor(0.0));
  CHECK_ERROR(ShapeError, "max: a tensor of shape (0, 2) has no element", none.max());
  CHECK_ERROR(IndexError, "amin: a reduced dim", none.amin(0));
  CHECK_ERROR(IndexError, "median: dim 0", none.median(0));
  CHECK_ERROR(ShapeError, "norm: with p = inf", none.norm(inf));
}

TEST_CASE("reductions have PyTorch's dtypes") {
  const Tensor small = tensor({100, 100, 0}, {.dtype = uint8});
  CHECK_SAME(small.cumprod(0), tensor({100, 10000, 0}));
  CHECK_SAME(small.slice(0, 0, 2).prod(), tensor(10000));
  CHECK_SAME(small.clone().cumsum_(0).cumsum_(0), tensor({100, 44, 244}, {.dtype = uint8}));
  CHECK_SAME(small.any(), tensor(1, {.dtype = uint8}));
  CHECK_SAME(small.all(Dims()), tensor({1, 1, 0}, {.dtype = uint8}));
  CHECK_SAME(tensor({0.25, nan}).all(), tensor(true));
  CHECK_SAME(tensor({true, false}).amax(), tensor(true));
  CHECK_CLOSE(tensor({0, 0}).logsumexp(0), tensor(std::log(2.0)));
  const Tensor z = tensor({std::complex(3.0, 4.0), std::complex(0.0, 0.0)});
  CHECK_SAME(z.norm(), tensor(5.0));
  CHECK_SAME(z.var(), tensor(12.5));
  CHECK_SAME(z.count_nonzero(), tensor(1));
  CHECK_ERROR(DTypeError, "amax: complex", z.amax());
  CHECK_ERROR(DTypeError, "std: it is not defined for uint8", small.std());
  CHECK_ERROR(DTypeError, "norm: it is not defined for uint8", small.norm());
  CHECK_ERROR(DTypeError, "norm: the dtype", z.norm(2, {}, {.dtype = float64}));
  CHECK_ERROR(DTypeError, "cumsum_: the tensor is uint8", small.cumsum_(0, {.dtype = int64}));
}

TEST_CASE("each form of max has its own rule for ties") {
  CHECK_SAME(GRADIENT(x.max(), {9, 1, 9}), tensor({0.5, 0.0, 0.5}));
  CHECK_SAME(GRADIENT(x.amax(0), {9, 1, 9}), tensor({0.5, 0.0, 0.5}));
  CHECK_SAME(GRADIENT(x.max(0).values, {9, 1, 9}), tensor({1.0, 0.0, 0.0}));
  CHECK_SAME(GRADIENT(x.max(full(3, 9.0)), {9, 1, 9}), tensor({0.5, 0.0, 0.5}));
  CHECK_SAME(GRADIENT(x.min(), {1, nan, nan}), tensor({0.0, 0.5, 0.5}));
  CHECK_SAME(GRADIENT(x.median(), {2, 2, 1, 5}), tensor({0.5, 0.5, 0.0, 0.0}));
  CHECK_SAME(GRADIENT(x.norm(inf), {-2, 2, 1}), tensor({-0.5, 0.5, 0.0}));
}

TEST_CASE("products have the right gradient at zeros") {
  CHECK_SAME(GRADIENT(x.prod(1), {{2, 0, 3}, {0, 5, 0}}), tensor({{0.0, 6.0, 0.0}, {0, 0, 0}}));
  CHECK_SAME(GRADIENT(x.prod(), {{2, 0}, {3, 5}}), tensor({{0.0, 30.0}, {0, 0}}));
  CHECK_SAME(GRADIENT(x.cumprod(0), {2, 0, 3, 0, 5}), tensor({1.0, 8.0, 0.0, 0.0, 0.0}));
}

TEST_CASE("norms and deviations have no gradient where they are zero") {
  CHECK_CLOSE(GRADIENT(x.norm(2, 1), {{0, 0}, {6, -8}}), tensor({{0.0, 0.0}, {0.6, -0.8}}));
  CHECK_CLOSE(GRADIENT(x.norm(0.5), {0, 2}), tensor({0.0, 1.0}));
  for (const double p : {-1.0, 1.0, 1.5, 3.0, inf}) {
    CHECK_SAME(gradient({0, 0}, [&](const Tensor& x) { return x.norm(p); }), zeros(2));
  }
  CHECK_SAME(GRADIENT(x.std(), {0.1, 0.1, 0.1}), zeros(3));
}

TEST_CASE("var and std survive a large offset and the ends of the range") {
  CHECK_SAME((tensor({1.0, 2.0, 3.0}) + 1e7).var(), tensor(1.0));
  CHECK((leaf({1, 2, 3}) + 1e15).var().item<double>() == 1);
  CHECK_SAME(full(7, 0.1).var(), tensor(0.0));
  for (const double size : {1e30, 1e-30}) {
    CHECK_CLOSE(tensor({size, -size}).std({}, {.correction = 0}), tensor(size), {1e-6, 0});
  }
  CHECK_SAME(tensor({1.0}).var(), tensor(nan));
  CHECK_SAME(tensor({1.0, 2.0}).var({}, {.correction = 3}), tensor(inf));
}

TEST_CASE("logsumexp is right for infinite rows") {
  const Tensor rows = tensor({{-inf, -inf}, {1.0, inf}, {-inf, 7.0}, {1000.0, 1000.0}});
  CHECK_CLOSE(rows.logsumexp(1), tensor({-inf, inf, 7.0, 1000.693147}));
}

TEST_CASE("a result's rounding to 16 bits does not reach its gradient") {
  const Tensor x = full(2, 1024, {.dtype = bfloat16, .requires_grad = true});
  x.logsumexp(0).backward();
  CHECK_SAME(x.grad(), full_like(x, 0.5));
}

TEST_CASE("the nuclear norm is the sum of the singular values") {
  manual_seed(0);
  const auto reflection = [](int64_t n) {
    const Tensor v = randn(n, {.dtype = float64});
    return eye(n, v.options()) - 2 * outer(v, v) / dot(v, v);
  };
  for (const double scale : {1.0, 1e200, 1e-200}) {
    const Tensor singular = tensor({3.0, 1.0, 1e-4, 1e-11, 0.0}, {.dtype = float64}) * scale;
    const Tensor matrix = reflection(7).slice(1, 0, 5).mm(singular.diag()).mm(reflection(5));
    CHECK_CLOSE(matrix.norm("nuc"), singular.sum(), {1e-14, 0});
    CHECK_CLOSE(matrix.t().norm("nuc"), singular.sum(), {1e-14, 0});
  }
  CHECK_CLOSE(ones({2, 3, 2}).norm("nuc", {0, 2}, {.keepdim = true}), full({1, 3, 1}, 2.0));
  CHECK_CLOSE(GRADIENT(x.norm("nuc"), {{-2, 0}, {0, 3}}), tensor({{-1.0, 0.0}, {0.0, 1.0}}));
  CHECK_ERROR(ShapeError, "needs a matrix or two dims", ones({2, 2, 2}).norm("nuc"));
  CHECK_ERROR(ValueError, "norm: p must be", ones(2).norm("max"));
}

TEST_CASE("the gradients of products are those that are recorded in float64") {
  manual_seed(0);
  const auto check = [](const Tensor& values, const auto& function) {
    const Tensor x = values.detach().requires_grad_();
    const Tensor wide = values.to(float64).detach().requires_grad_();
    const Tensor y = function(x);
    const Tensor g = randn_like(y);
    y.backward(g);
    function(wide).backward(g.to(float64), {.create_graph = true});
    const double rtol = x.dtype() == float64 ? 1e-11 : x.dtype() == float32 ? 2e-7 : 8e-3;
    CHECK_CLOSE(x.grad(), wide.grad().detach().to(x.dtype()), {rtol, 1e-13});
  };
  for (const DType dtype : {float32, float64, bfloat16}) {
    for (const Shape& shape : {Shape{3, 37, 70}, Shape{1, 1, 5}, Shape{2, 300, 1}}) {
      const Tensor x = where(rand(shape) < 0.01, 0, rand(shape) * 0.2 + 0.9).to(dtype);
      for (const Dims& dims : {Dims{0}, Dims{1}, Dims{2}, Dims{1, 2}, Dims{0, 2}, Dims{}}) {
        INFO(fmt::format("{} {} {}", dtype, shape, dims));
        check(x, [&](const Tensor& t) { return t.prod(dims); });
        check(x.transpose(0, 2), [&](const Tensor& t) { return t.prod(dims, {.keepdim = true}); });
        if (dims.size() == 1) check(x, [&](const Tensor& t) { return t.cumprod(dims[0]); });
      }
    }
  }
}

}  // namespace retape::testing
