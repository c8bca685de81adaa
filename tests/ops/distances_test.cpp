#include <cmath>
#include <vector>

#include "support/check.h"

namespace retape::testing {
namespace {

constexpr CdistMode by_products = CdistMode::use_mm_for_euclid_dist;
constexpr CdistMode directly = CdistMode::donot_use_mm_for_euclid_dist;
constexpr CdistOptions with_kernels[] = {{2, by_products}, {2, directly}, {1}, {inf}};

/// Compares the distances and both gradients with the norms of the differences, in float64. The
/// distances must be right to their own last digits, however small they are.
void check_distances(const Tensor& left, const Tensor& right, const CdistOptions& options,
                     const Tensor& seed) {
  INFO(fmt::format("p = {} for {} and {} in {}", options.p, left.shape(), right.shape(),
                   left.dtype()));
  const Tensor a = left.detach().requires_grad_();
  const Tensor b = right.detach().requires_grad_();
  const Tensor actual = cdist(a, b, options);
  actual.backward({seed});

  const Tensor x = left.to(float64).detach().requires_grad_();
  const Tensor y = right.to(float64).detach().requires_grad_();
  const Tensor expected = (x.unsqueeze(-2) - y.unsqueeze(-3)).norm(options.p, -1);
  expected.backward({seed.to(float64)});

  const bool is_narrow = left.dtype() == float32;
  CHECK_CLOSE(actual.to(float64), expected, {is_narrow ? 6e-8 : 1e-13, 0});
  const Tolerance tolerance = is_narrow ? Tolerance{3e-7, 2e-6} : Tolerance{1e-12, 1e-12};
  CHECK_CLOSE(a.grad().to(float64), x.grad(), tolerance);
  CHECK_CLOSE(b.grad().to(float64), y.grad(), tolerance);
}

}  // namespace

TEST_CASE("cdist is right at the edges of its tiles") {
  manual_seed(0);
  struct Sizes {
    int64_t rows;
    int64_t columns;
    int64_t width;
  };
  for (const DType dtype : {float32, float64}) {
    for (const auto [rows, columns, width] :
         {Sizes{1, 1, 1}, Sizes{131, 35, 3}, Sizes{6, 133, 37}, Sizes{3, 5, 530}}) {
      for (const CdistOptions& options : with_kernels) {
        check_distances(randn({2, rows, width}, {.dtype = dtype}),
                        randn({columns, width}, {.dtype = dtype}), options,
                        randn({2, rows, columns}, {.dtype = dtype}));
      }
    }
  }
}

TEST_CASE("cdist sums the pulls of many points on a few in pieces") {
  manual_seed(0);
  for (const CdistOptions& options : with_kernels) {
    check_distances(randn({2, 2, 9}, {.dtype = float64}), randn({2, 1031, 9}, {.dtype = float64}),
                    options, randn({2, 2, 1031}, {.dtype = float64}));
  }
}

TEST_CASE("cdist takes points and gradients in any strides") {
  manual_seed(0);
  const Tensor a = randn({11, 19}).t();
  const Tensor b = randn({13, 15}).slice(1, 2, 13);
  for (const Tensor& seed : {randn({13, 19}).t(), randn({19, 26}).slice(1, 0, {}, 2),
                             randn({19, 1}).expand({19, 13}), randn({1, 1}).expand({19, 13})}) {
    check_distances(a, b, {2, by_products}, seed);
  }
}

TEST_CASE("cdist by products keeps the digits of close points") {
  manual_seed(0);
  for (const DType dtype : {float32, float64}) {
    const Tensor a = randn({37, 12}, {.dtype = dtype});
    // The first coordinate is so large that the products would leave nothing of the others.
    a(Slice(), 0) = 1e9;
    check_distances(a, a.slice(0, 0, 9), {2, by_products}, randn({37, 9}, a.options()));
    const Tensor b = randn({70, 12}, a.options());
    const Tensor near = b.slice(0, 60) + 1e-6 * randn({10, 12}, a.options());
    check_distances(near, b, {2, by_products}, randn({10, 70}, a.options()));
  }
}

TEST_CASE("under create_graph, a pair that the products cannot tell apart has its derivatives") {
  const TensorOptions leaf{.dtype = float64, .requires_grad = true};
  const Tensor a = tensor({{{1e10, 0.0}}, {{3.0, 4.0}}}, leaf);
  const Tensor b = tensor({{{1e10, 1e-30}, {0.0, 0.0}}, {{3.0, 4.0}, {0.0, 0.0}}}, leaf);
  const auto grads =
      autograd::grad({cdist(a, b, {2, by_products}).sum()}, {a, b}, {.create_graph = true});
  CHECK_CLOSE(grads[0], tensor({{{1.0, -1.0}}, {{0.6, 0.8}}}, a.options()));
  CHECK_CLOSE(grads[1],
              tensor({{{0.0, 1.0}, {-1.0, 0.0}}, {{0.0, 0.0}, {-0.6, -0.8}}}, a.options()));
  // Across the line between two points, the curvature is one over their distance.
  CHECK_CLOSE(autograd::grad({grads[0](0, 0, 0)}, {a})[0](0, 0, 0), tensor(1e30, a.options()));
}

TEST_CASE("cdist takes overlapping windows of 16-bit numbers as points") {
  const Tensor windows = randn(39).to(float16).unfold(0, 30, 1);
  const Tensor others = randn({40, 30}).to(float16);
  CHECK_SAME(cdist(windows, others), cdist(windows.contiguous(), others));
}

TEST_CASE("the small differences of long float64 points are not rounded away") {
  const Tensor a = full({1, 4112}, 0x1p-62, {.dtype = float64});
  a.slice(1, 0, 16).fill_(0x1p-4);
  CHECK_SAME(cdist(a, zeros_like(a), {1}), full({1, 1}, 1 + 0x1p-50, a.options()));
}

TEST_CASE("cdist keeps each pair in range, whatever the sizes of the other points") {
  manual_seed(0);
  const Tensor points = randn({2, 12}, {.dtype = float64});
  const Tensor a = cat({points * 0x1p-600, points, points * 0x1p600});
  for (const CdistMode mode : {by_products, directly}) {
    check_distances(a, a.flip(1), {2, mode}, randn({6, 6}, a.options()));
  }
  // The ratio of this gradient to the distance is out of range.
  const Tensor x = (points * 0x1p-600).requires_grad_();
  cdist(x.slice(0, 0, 1), x.slice(0, 1), {2, by_products})
      .backward({full({1, 1}, 0x1p600, x.options())});
  const Tensor difference = points[0] - points[1];
  CHECK_CLOSE(x.grad()[0] * 0x1p-600, difference / difference.norm(), {1e-14, 0});
}

TEST_CASE("an infinite or NaN coordinate spoils only its own point's distances") {
  for (const DType dtype : {float32, float64}) {
    const Tensor a = zeros({3, 10}, {.dtype = dtype});
    a(Slice(), 1) = tensor({nan, inf, 3.0}, a.options());
    for (const CdistOptions& options : with_kernels) {
      CHECK_SAME(cdist(a, zeros({1, 10}, a.options()), options), a.slice(1, 1, 2));
    }
  }
}

TEST_CASE("a point that is infinitely far away pulls only along the infinite coordinate") {
  const Tensor a = zeros({1, 10}, {.requires_grad = true});
  const Tensor b = zeros({2, 10});
  b(0, 0) = inf;
  b(1, 1) = 2;
  cdist(a, b, {2, by_products}).sum().backward();
  CHECK_CLOSE(a.grad().slice(1, 1, 3), tensor({{-1.0, 0.0}}));
}

TEST_CASE("each coordinate that ties for a Chebyshev distance gets the gradient") {
  const Tensor a = tensor({{2.0, -2.0, 1.0}}).requires_grad_();
  cdist(a, zeros({1, 3}), {inf}).sum().backward();
  CHECK_SAME(a.grad(), tensor({{1.0, -1.0, 0.0}}));
}

}  // namespace retape::testing
