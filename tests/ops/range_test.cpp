// Reductions and norm layers whose squares or sums leave the range although their results do not.
// Scaling by a power of two is exact, so what a moderate input gives says what an extreme one must.

#include <cmath>
#include <complex>

#include "ops/against_reference.h"

namespace retape::testing {
namespace {

struct Magnitude {
  DType dtype;
  double unit;

  Tolerance tolerance() const {
    return dtype == float32 ? Tolerance{2e-5, 2e-5} : Tolerance{1e-12, 1e-12};
  }
};

constexpr Magnitude magnitudes[] = {{float32, 0x1p75},
                                    {float32, 0x1p-85},
                                    {float32, 0x1p120},
                                    {float64, 0x1p600},
                                    {float64, 0x1p-600}};

/// For a function whose result grows as its input to the power `degree`, which is 0 or 1.
void check_scales(Computation function, int degree, const Tensor& moderate, Magnitude magnitude) {
  const auto [dtype, unit] = magnitude;
  INFO(to_string(moderate.shape()), " in ", to_string(dtype), " times ", unit);
  const Tensor x = moderate.to(dtype);
  const Operands expected = result_and_gradients(function, {x});
  for (const bool create_graph : {false, true}) {
    const Operands found = result_and_gradients(function, {x * unit}, create_graph);
    CHECK_CLOSE(degree == 1 ? found[0] / unit : found[0], expected[0], magnitude.tolerance());
    CHECK_CLOSE(degree == 1 ? found[1] : found[1] * unit, expected[1], magnitude.tolerance());
  }
}

Tensor uneven(const Shape& shape) {
  const Tensor steps = arange(empty(shape).numel(), {.dtype = float64}).view(shape);
  return (steps * steps).sin() + 1.25;
}

}  // namespace

TEST_CASE("a norm is in range although its powers are not") {
  for (const auto [dtype, size] :
       {Magnitude{float32, 1e22}, {float32, 1e-25}, {float64, 1e180}, {float64, 1e-180}}) {
    const Tensor x = tensor({5 * size, 0.0, -12 * size}, {.dtype = dtype}).requires_grad_();
    const Tensor length = x.norm();
    CHECK_CLOSE(length, tensor(13 * size, {.dtype = dtype}), {1e-6, 0});
    // The ratio of this gradient to the norm is out of range.
    const double incoming = 1 / size;
    length.backward({tensor(incoming, {.dtype = dtype})});
    CHECK_CLOSE(x.grad() / incoming, tensor({5.0 / 13, 0.0, -12.0 / 13}, {.dtype = dtype}));
  }
  CHECK_CLOSE(tensor({std::complex(3e30, 4e30), std::complex(0.0, 12e30)}).norm(), tensor(13e30));
  CHECK_CLOSE(tensor({2.0, 3.0}).norm(1000), tensor(3.0));
  CHECK_CLOSE(tensor({2.0, 3.0}).norm(-1000), tensor(2.0));
  CHECK_SAME(tensor({{inf, 1e30}, {inf, inf}, {nan, inf}, {0.0, 0.0}}).norm(2, 1),
             tensor({inf, inf, nan, 0.0}));
  CHECK_CLOSE(tensor({{inf, 2.0}, {inf, inf}, {nan, 0.0}, {0.0, 2.0}}).norm(-2, 1),
              tensor({2.0, inf, nan, 0.0}));
}

TEST_CASE("norms, deviations and distances scale with their inputs") {
  for (const Magnitude magnitude : magnitudes) {
    for (const double p : {2.0, 3.5, -2.0}) {
      const auto norm = [&](const Operands& x) { return x[0].norm(p, 1); };
      check_scales(norm, 1, uneven({3, 20}), magnitude);
    }
    for (const Shape& shape : {Shape{2, 2500}, {1, 600, 8}, {1, 70000}}) {
      const auto norm = [](const Operands& x) { return x[0].norm(2, 1); };
      check_scales(norm, 1, uneven(shape) / 4, magnitude);
    }
    check_scales([](const Operands& x) { return x[0].std(0); }, 1, uneven({5, 3}), magnitude);
    for (const auto mode :
         {CdistMode::use_mm_for_euclid_dist, CdistMode::donot_use_mm_for_euclid_dist}) {
      const auto among = [&](const Operands& x) { return cdist(x[0], x[0], {2, mode}); };
      check_scales(among, 1, uneven({4, 3}), magnitude);
    }
  }
}

TEST_CASE("a mean is in range although its sum is not") {
  for (const auto [dtype, top] : {Magnitude{float32, 0x1p127}, {float64, 0x1p1023}}) {
    const Tensor x = full({3000, 2}, top, {.dtype = dtype});
    x(Slice(), 1) = 0.25;
    CHECK_SAME(x.mean(0), x[0]);
    CHECK_SAME(x.t().contiguous().mean(1), x[0]);
    CHECK_CLOSE(tensor({top, -top}, {.dtype = dtype}).std({}, {.correction = 0}), x[0][0]);
  }
  const Tensor z = tensor({std::complex(0x1p127, 1.0), std::complex(0x1p127, 2.0)});
  CHECK_SAME(z.mean(), tensor(std::complex(0x1p127, 1.5)));
  CHECK_SAME(tensor({{inf, 1.0}, {inf, -inf}}).mean(1), tensor({inf, nan}));
}

TEST_CASE("a direction is found although the length is out of range") {
  const Tensor x = tensor({3e38, -3e38, 3e38, 3e38});
  CHECK_CLOSE(normalize(x, 2, 0), tensor({0.5, -0.5, 0.5, 0.5}));
  CHECK_CLOSE(cosine_similarity(x, x.abs(), 0), tensor(0.5));
}

TEST_CASE("a cosine is at most 1 in size, and keeps its gradient there") {
  const Tensor x = uneven({300, 80}).to(float32);
  CHECK(cosine_similarity(x, x).max().item<double>() <= 1);
  CHECK(cosine_similarity(x, -x).min().item<double>() >= -1);
  const Tensor near = (x + 1e-4 * x.flip(1)).requires_grad_();
  cosine_similarity(near, x).sum().backward();
  CHECK((near.grad().abs().amax(1) > 0).all().item<bool>());
}

TEST_CASE("norm layers do not depend on the size of their input") {
  const auto layer = [](const Operands& x) { return layer_norm(x[0], {3, 3}, {}, {}, {0}); };
  const auto rms = [](const Operands& x) { return rms_norm(x[0], {3, 3}, {}, {0}); };
  const auto group = [](const Operands& x) { return group_norm(x[0], 2, {}, {}, {0}); };
  const Tensor x = uneven({3, 4, 3, 3});
  for (const Magnitude magnitude : magnitudes) {
    check_scales(layer, 0, x, magnitude);
    check_scales(rms, 0, x, magnitude);
    // Batch norm needs some eps, and no double is small enough beside the last of these variances.
    const auto batch = [](const Operands& given) {
      return batch_norm(given[0], {}, {}, {}, {}, {.training = true, .eps = 1e-100});
    };
    for (const auto format : {MemoryFormat::contiguous, MemoryFormat::channels_last}) {
      check_scales(group, 0, x.contiguous(format), magnitude);
      if (magnitude.unit > 1e-40) check_scales(batch, 0, x.contiguous(format), magnitude);
    }
  }
}

TEST_CASE("each set of a norm layer gets the care that it needs") {
  const Tensor rows = tensor({{3e38, 3e38, 3e38},
                              {3e38, -3e38, 3e38},
                              {1e25, -1e25, 0.0},
                              {1e7, 1e7 + 1, 1e7 + 3},
                              {1.0, 2.0, 4.0}});
  const auto reference = [](const Operands& x) {
    const Tensor deviation = x[0] - x[0].mean(1, {.keepdim = true});
    return deviation / (deviation.square().mean(1, {.keepdim = true}) + 1e-5).sqrt() * x[1];
  };
  const auto layer = [](const Operands& x) { return layer_norm(x[0], 3, x[1]); };
  const auto group = [](const Operands& x) { return group_norm(x[0], 1, x[1]); };
  const auto batch = [](const Operands& x) {
    return batch_norm(x[0].t(), {}, {}, x[1].flatten(), {}, {.training = true}).t();
  };
  const auto check_rows = [&](Computation function, const Tensor& weight) {
    const Operands expected =
        result_and_gradients(reference, {rows.to(float64), weight.to(float64)});
    const Tensor sizes = expected[1].abs().amax(1, {.keepdim = true});
    for (const bool create_graph : {false, true}) {
      const Operands found = result_and_gradients(function, {rows, weight}, create_graph);
      CHECK_CLOSE(found[0].to(float64), expected[0]);
      CHECK_CLOSE(found[1] / sizes, expected[1] / sizes, {0, 1e-4});
      CHECK_CLOSE(found[2].to(float64), expected[2]);
    }
  };
  check_rows(layer, tensor({1.0, 8.0, -4.0}));
  check_rows(group, tensor({1.0, 8.0, -4.0}));
  check_rows(batch, tensor({{1.0}, {8.0}, {-4.0}, {2.0}, {0.5}}));
}

TEST_CASE("a float32 product is right although that of some factors is out of range") {
  for (const double size : {0x1p100, 0x1p-100}) {
    const Tensor x = tensor({size, size, 1 / size, 1 / size}, {.dtype = float32}).requires_grad_();
    for (const Tensor& order : {x, x.view({2, 2}).t().flatten()}) {
      for (const Tensor& product : {order.prod(), order.cumprod(0)[3]}) {
        CHECK(product.item<double>() == 1);
        const Tensor slopes = autograd::grad({product}, {x}, {.retain_graph = true})[0];
        CHECK_CLOSE(slopes * x.detach(), ones(4));
      }
    }
  }
}

TEST_CASE("a product's gradient over several dims stays in range with its result") {
  const Tensor x =
      tensor({{1e200, 1e200}, {1e-200, 1e-200}}, {.dtype = float64, .requires_grad = true});
  x.prod().backward();
  CHECK_CLOSE(x.grad() * x.detach(), ones_like(x));
}

TEST_CASE("linspace spans more than the largest number") {
  const TensorOptions wide{.dtype = float64};
  CHECK_CLOSE(linspace(-1.5e308, 1.5e308, 4, wide),
              tensor({-1.5e308, -0.5e308, 0.5e308, 1.5e308}, wide));
  CHECK_SAME(linspace(-1.5e308, 1.5e308, 2, wide), tensor({-1.5e308, 1.5e308}, wide));
}

TEST_CASE("a distance of zero passes on no gradient, not even an infinite one") {
  const auto has_finite_gradient = [](int64_t rows, Tensor (*function)(const Tensor&)) {
    const Tensor x = randn({rows, 3}, {.requires_grad = true});
    function(x).sqrt().sum().backward();
    return x.grad().isfinite().all().item<bool>();
  };
  for (const int64_t rows : {4, 30}) {
    CHECK(has_finite_gradient(rows, [](const Tensor& x) { return cdist(x, x); }));
  }
  CHECK(has_finite_gradient(4, [](const Tensor& x) { return x.tril(-1).norm(2, 1); }));
  CHECK(has_finite_gradient(4, [](const Tensor& x) { return x.tril(-1).std(1); }));
}

TEST_CASE("complex products and quotients are finite where their results are") {
  using Complex = std::complex<double>;
  const auto all = [](Complex value) { return full({5}, value, {.dtype = complex128}); };
  // Scaling by a power of two is exact.
  const Tensor w = all({1.4e154, 0.6e154});
  CHECK_CLOSE(view_as_real(w * w) / 4, view_as_real((w / 2) * (w / 2)), {1e-15, 0});
  CHECK(isfinite(w * w).all().item<bool>());
  const Tensor large = all({1e308, 1e308});
  CHECK_SAME(large / all({4, 4}), all(1e308 / 4));
  CHECK_SAME(large / large, all(1));
}

TEST_CASE("polygamma of an even order keeps its digits at a negative half") {
  // By reflection it equals its value at 1 - x, since the cotangent's term vanishes there.
  for (const DType dtype : {float32, float64}) {
    const Tensor x = tensor({-100.5, -7.5, -0.5}, {.dtype = dtype});
    for (const int order : {2, 10}) {
      CHECK_CLOSE(x.polygamma(order), (1 - x).polygamma(order),
                  {dtype == float32 ? 1e-6 : 1e-13, 0});
    }
  }
}

}  // namespace retape::testing
