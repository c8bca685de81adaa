// Each way that the CPU pools, against loops over the windows.

#include <cmath>
#include <vector>

#include "retape/autograd/engine.h"
#include "retape/core/threads.h"
#include "support/check.h"

using rt::testing::inf;

namespace {

constexpr rt::MemoryFormat formats[] = {rt::MemoryFormat::contiguous,
                                        rt::MemoryFormat::channels_last};

struct Window {
  int64_t size;
  int64_t stride;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The elements of a dim of `length` under the window's `i`th place.
  std::vector<int64_t> taps(int64_t i, int64_t length) const {
    std::vector<int64_t> inside;
    for (int64_t k = 0, at = i * stride - padding; k < size; ++k, at += dilation) {
      if (at >= 0 && at < length) inside.push_back(at);
    }
    return inside;
  }
};

struct Case {
  rt::Shape shape;
  Window rows;
  Window columns;
  bool ceil_mode = false;
};

// Widths and depths lie on both sides of the vectors' sizes, and of their groups'.
std::vector<Case> all_cases() {
  return {
      {{2, 3, 6, 28}, {2, 2}, {2, 2}},
      {{1, 9, 7, 15}, {2, 2}, {2, 2}},
      {{1, 2, 5, 71}, {2, 1}, {2, 2}},
      {{2, 8, 5, 17}, {2, 2}, {2, 2}, true},
      {{1, 17, 6, 10}, {2, 2, 1}, {2, 2, 1}},
      {{2, 2, 7, 37}, {3, 2, 1}, {3, 2, 1}},
      {{1, 35, 6, 10}, {3, 2}, {3, 2}, true},
      {{2, 3, 4, 19}, {3, 1, 1}, {3, 1, 1}},
      {{1, 119, 3, 4}, {3, 1, 1}, {2, 2}},
      {{1, 10, 6, 21}, {4, 1, 2}, {5, 1, 2}},
      {{3, 7, 8, 11}, {2, 3}, {3, 4, 1}, true},
      {{1, 1, 9, 50}, {3, 3}, {3, 3}},
      {{2, 20, 5, 5}, {5, 5}, {5, 5}},
      {{2, 2, 41, 70}, {2, 2}, {2, 2}},
      {{1, 2, 19, 40}, {3, 1, 1}, {3, 2, 1, 2}},
      {{1, 9, 8, 23}, {2, 1, 1, 3}, {3, 2, 1, 2}},
      {{2, 2, 7, 20}, {3, 2, 0, 2}, {4, 1, 2, 3}},
  };
}

/// For each window, the positions of its elements in their plane.
std::vector<std::vector<int64_t>> windows_of(const Case& c, const rt::Tensor& pooled) {
  std::vector<std::vector<int64_t>> windows;
  for (int64_t i = 0; i < pooled.size(2) * pooled.size(3); ++i) {
    windows.emplace_back();
    for (const int64_t y : c.rows.taps(i / pooled.size(3), c.shape[2])) {
      for (const int64_t x : c.columns.taps(i % pooled.size(3), c.shape[3])) {
        windows.back().push_back(y * c.shape[3] + x);
      }
    }
  }
  return windows;
}

rt::ValuesAndIndices max_pool(const Case& c, const rt::Tensor& x) {
  return rt::max_pool2d_with_indices(x, {c.rows.size, c.columns.size},
                                     {.stride = {c.rows.stride, c.columns.stride},
                                      .padding = {c.rows.padding, c.columns.padding},
                                      .dilation = {c.rows.dilation, c.columns.dilation},
                                      .ceil_mode = c.ceil_mode});
}

rt::Tensor positions_of_maxima(const Case& c, const rt::Tensor& x, const rt::Tensor& pooled) {
  const rt::Tensor planes = x.detach().to(rt::float64).contiguous();
  const auto windows = windows_of(c, pooled);
  std::vector<int64_t> positions;
  for (int64_t start = 0; start < x.numel(); start += x.size(2) * x.size(3)) {
    const double* plane = planes.data_ptr<double>() + start;
    for (const auto& window : windows) {
      int64_t best = window[0];
      for (const int64_t at : window) {
        if (plane[at] > plane[best] || std::isnan(plane[at])) best = at;
      }
      positions.push_back(best);
    }
  }
  return rt::tensor(positions).view(pooled.shape());
}

void check_max_pool(const Case& c, const rt::Tensor& values) {
  for (const auto format : formats) {
    const rt::Tensor x = values.clone(format).requires_grad_();
    const auto [pooled, positions] = max_pool(c, x);
    const rt::Tensor expected = positions_of_maxima(c, x, pooled);
    CHECK(pooled.is_contiguous(format));
    CHECK_SAME(positions, expected);
    CHECK_SAME(pooled.flatten(2), values.flatten(2).gather(2, expected.flatten(2)));

    const rt::Tensor seed = rt::randint(-9, 10, pooled.shape()).to(x.dtype());
    const rt::Tensor grad = rt::autograd::grad({pooled}, {x}, {{seed}})[0];
    CHECK(grad.is_contiguous(format));
    CHECK_SAME(grad.flatten(2), rt::zeros_like(values).flatten(2).scatter_add(
                                    2, expected.flatten(2), seed.flatten(2)));
  }
}

/// Each column takes the mean of a window.
rt::Tensor averaging_matrix(const Case& c, const rt::Tensor& pooled) {
  const auto windows = windows_of(c, pooled);
  const auto count = static_cast<int64_t>(windows.size());
  rt::Tensor matrix = rt::zeros({c.shape[2] * c.shape[3], count}, {rt::float64});
  for (int64_t i = 0; i < count; ++i) {
    const double share = 1.0 / static_cast<double>(windows[i].size());
    for (const int64_t at : windows[i]) matrix.data_ptr<double>()[at * count + i] = share;
  }
  return matrix;
}

}  // namespace

TEST_CASE("max pooling keeps the first of equals, the last NaN, and -inf inside the plane") {
  const std::vector<Case> cases = all_cases();
  for (const Case& c : cases) {
    for (const auto dtype : {rt::float32, rt::float64}) {
      CAPTURE(&c - cases.data());
      CAPTURE(dtype == rt::float32);
      const rt::Tensor ties = rt::randint(-5, 0, c.shape).to(dtype);
      const rt::Tensor chance = rt::rand(c.shape);
      check_max_pool(c, ties);
      check_max_pool(c, ties.masked_fill(chance < 0.85, -inf));
      check_max_pool(c, ties.masked_fill(chance < 0.03, rt::testing::nan));
      check_max_pool(c, ties.masked_fill(chance < 0.3, rt::testing::nan));
      check_max_pool(c, ties.masked_fill(chance < 0.2, -inf).masked_fill(chance > 0.9, inf));
    }
  }
}

TEST_CASE("max pooling spreads one pixel that is cut from a channels_last image") {
  const rt::Tensor image = rt::randn({2, 9, 3, 3}).contiguous(rt::MemoryFormat::channels_last);
  const rt::Tensor pixel = image.slice(2, 0, 1).slice(3, 0, 1).requires_grad_();
  const rt::Tensor pooled = rt::max_pool2d(pixel, 2, {.stride = 1, .padding = 1});
  CHECK_SAME(pooled, pixel.expand({2, 9, 2, 2}));
  CHECK_SAME(rt::autograd::grad({pooled}, {pixel}, {{pooled.detach()}})[0], pixel * 4);
}

TEST_CASE("average pooling matches a product with the windows' shares") {
  const std::vector<Case> cases = all_cases();
  for (const Case& c : cases) {
    if (c.rows.dilation > 1 || c.columns.dilation > 1) continue;
    CAPTURE(&c - cases.data());
    for (const auto format : formats) {
      for (const auto dtype : {rt::float32, rt::float64}) {
        const rt::Tensor x =
            rt::randn(c.shape, {.dtype = dtype}).contiguous(format).requires_grad_();
        const rt::Tensor pooled = rt::avg_pool2d(x, {c.rows.size, c.columns.size},
                                                 {.stride = {c.rows.stride, c.columns.stride},
                                                  .padding = {c.rows.padding, c.columns.padding},
                                                  .ceil_mode = c.ceil_mode,
                                                  .count_include_pad = false});
        const rt::Tensor shares = averaging_matrix(c, pooled);
        const rt::Tensor seed = rt::randn_like(pooled);
        CHECK_CLOSE(pooled.flatten(2), x.flatten(2).to(rt::float64).matmul(shares).to(dtype));
        CHECK_CLOSE(rt::autograd::grad({pooled}, {x}, {{seed}})[0].flatten(2),
                    seed.flatten(2).to(rt::float64).matmul(shares.t()).to(dtype));
      }
    }
  }
}

TEST_CASE("a NaN or -inf reaches only the averages of its own windows") {
  for (const auto format : formats) {
    const rt::Tensor x = rt::ones({2, 19, 4, 6}).contiguous(format);
    const rt::Tensor expected = rt::ones({2, 19, 2, 3});
    x[{0, 18, 3, 5}] = rt::testing::nan;
    expected[{0, 18, 1, 2}] = rt::testing::nan;
    x[{1, 0, 0, 2}] = -inf;
    expected[{1, 0, 0, 1}] = -inf;
    CHECK_SAME(rt::avg_pool2d(x, 2), expected);
  }
}

TEST_CASE("pooling gives the same on any number of threads") {
  const int before = rt::get_num_threads();
  const rt::Tensor values = rt::randn({5, 21, 30, 27});
  for (const auto format : formats) {
    const auto run = [&](int threads) {
      rt::set_num_threads(threads);
      const rt::Tensor x = values.clone(format).requires_grad_();
      const rt::Tensor all =
          rt::cat({rt::max_pool2d(x, 2).flatten(), rt::max_pool2d(x, 3, {.stride = 2}).flatten(),
                   rt::avg_pool2d(x, 3, {.stride = 2}).flatten()});
      return rt::cat({all, rt::autograd::grad({all}, {x}, {{all.detach()}})[0].flatten()});
    };
    CHECK_SAME(run(4), run(1));
  }
  rt::set_num_threads(before);
}
