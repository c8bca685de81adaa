#include "support/check.h"

using rt::testing::inf;

namespace {

constexpr auto channels_last = rt::MemoryFormat::channels_last;

}  // namespace

TEST_CASE("max_pool2d matches the maximum over shifted slices") {
  const auto x = rt::randn({2, 3, 9, 75});
  for (const int64_t stride : {1, 2, 3}) {
    const auto pooled = rt::max_pool2d(x, 3, {.stride = stride, .padding = 1});
    const auto padded = rt::full({2, 3, 11, 77}, -inf);
    padded[{rt::ellipsis, rt::Slice(1, -1), rt::Slice(1, -1)}] = x;
    auto expected = rt::full_like(pooled, -inf);
    for (int64_t tap = 0; tap < 9; ++tap) {
      const auto shifted =
          padded.slice(2, tap / 3, tap / 3 + 9, stride).slice(3, tap % 3, tap % 3 + 75, stride);
      expected = rt::where(shifted > expected, shifted, expected);
    }
    CHECK_SAME(pooled, expected);
  }
}

TEST_CASE("ceil_mode drops a window that would start in the padding") {
  const auto x = -rt::arange(1.0, 10.0).view({1, 3, 3});
  CHECK_SAME(rt::max_pool2d(x, 2, {.padding = 1, .ceil_mode = true}),
             rt::tensor({{{-1.0, -2.0}, {-4.0, -5.0}}}));
}

TEST_CASE("a window of only -inf gives -inf, and its gradient goes to the first element") {
  const auto x =
      rt::tensor({{{1.0, 4.0, -inf, -inf}, {3.0, 2.0, -inf, -inf}}}, {.requires_grad = true});
  const auto pooled = rt::max_pool2d(x, 2);
  pooled.sum().backward();
  CHECK_SAME(pooled, rt::tensor({{{4.0, -inf}}}));
  CHECK_SAME(x.grad(), rt::tensor({{{0.0, 1.0, 1.0, 0.0}, {0.0, 0.0, 0.0, 0.0}}}));
}

TEST_CASE("max pooling gives the position of the first maximum in its row or plane") {
  const auto x = rt::tensor({{{1.0, 7.0, 7.0, 0.0}, {3.0, 2.0, 7.0, 9.0}}});
  const auto [values, indices] = rt::max_pool2d_with_indices(x, 2, {.stride = 1});
  CHECK_SAME(values, rt::tensor({{{7.0, 7.0, 9.0}}}));
  CHECK_SAME(indices, rt::tensor({{{1, 1, 7}}}));
  CHECK_SAME(rt::max_pool1d_with_indices(x, 2).indices, rt::tensor({{{1, 2}, {0, 3}}}));
  CHECK_SAME(rt::max_pool1d(x[0], 2, {.stride = 1, .dilation = 2}),
             rt::tensor({{7.0, 7.0}, {7.0, 9.0}}));
}

TEST_CASE("integers are pooled exactly") {
  constexpr int64_t large = int64_t{1} << 60;
  const auto x = rt::tensor({{{large, large + 1, -large - 3, -large}}});
  CHECK_SAME(rt::max_pool2d(x, {1, 2}), rt::tensor({{{large + 1, -large}}}));
  CHECK_SAME(rt::avg_pool1d(x, 2), rt::tensor({{{large, -large - 1}}}));
}

TEST_CASE("an average's divisor counts the padding if asked, and never the overhang") {
  CHECK_SAME(rt::avg_pool2d(-rt::arange(1.0, 10.0).view({1, 3, 3}), 2, {.ceil_mode = true}),
             rt::tensor({{{-3.0, -4.5}, {-7.5, -9.0}}}));
  const auto x = rt::tensor({{3.0, 6.0, 9.0, 12.0}});
  rt::AvgPool1dOptions options{.stride = 2, .padding = 1, .ceil_mode = true};
  CHECK_SAME(rt::avg_pool1d(x, 3, options), rt::tensor({{3.0, 9.0, 6.0}}));
  options.count_include_pad = false;
  CHECK_SAME(rt::avg_pool1d(x, 3, options), rt::tensor({{4.5, 9.0, 12.0}}));
  options.divisor_override = -2;
  CHECK_SAME(rt::avg_pool1d(x, 3, options), rt::tensor({{-4.5, -13.5, -6.0}}));
}

TEST_CASE("adaptive windows overlap where the sizes do not divide") {
  const auto x = rt::tensor({{{1.0, 2.0, 4.0, 9.0, 16.0}}});
  CHECK_SAME(rt::adaptive_avg_pool2d(x, {2, 3}),
             rt::tensor({{{1.5, 5.0, 12.5}, {1.5, 5.0, 12.5}}}));
  CHECK_CLOSE(rt::adaptive_avg_pool2d(x, 1), rt::tensor({{{6.4}}}));
  CHECK(rt::adaptive_avg_pool2d(x, {0, 2}).shape() == rt::Shape{1, 0, 2});
}

TEST_CASE("average pooling of many planes matches the mean over windows, in both formats") {
  const auto x = rt::randn({6, 19, 24, 31}, {.requires_grad = true});
  const auto expected = x.unfold(2, 3, 2).unfold(3, 4, 3).mean({-2, -1});
  const auto seed = rt::randn_like(expected);
  const auto expected_grad = rt::autograd::grad({expected}, {x}, {{seed}})[0];
  for (const auto format : {rt::MemoryFormat::contiguous, channels_last}) {
    const auto pooled = rt::avg_pool2d(x.contiguous(format), {3, 4}, {.stride = {2, 3}});
    CHECK(pooled.is_contiguous(format));
    CHECK_CLOSE(pooled, expected);
    CHECK_CLOSE(rt::autograd::grad({pooled}, {x}, {{seed}})[0], expected_grad);
  }
}

TEST_CASE("pooling keeps channels last, and takes an empty batch") {
  const auto x = rt::randn({2, 3, 4, 6}).contiguous(channels_last);
  const auto [values, indices] = rt::max_pool2d_with_indices(x, 2);
  for (const auto& result : {values, indices, rt::adaptive_avg_pool2d(x, 3)}) {
    CHECK(result.is_contiguous(channels_last));
  }
  const auto none = rt::zeros({0, 3, 4}, {.requires_grad = true});
  (rt::avg_pool1d(none, 2) + rt::max_pool1d(none, 2)).sum().backward();
  CHECK(none.grad().shape() == none.shape());
}

TEST_CASE("pooling refuses bad input") {
  const auto x = rt::ones({1, 4, 4});
  CHECK_ERROR(ShapeError, "max_pool1d: expected (channels, length)", rt::max_pool1d(x[{0, 0}], 2));
  CHECK_ERROR(ShapeError, "avg_pool1d: a kernel that spans 5", rt::avg_pool1d(x, 5));
  CHECK_ERROR(ValueError, "avg_pool2d: the padding can be at most half",
              rt::avg_pool2d(x, 2, {.padding = 2}));
  CHECK_ERROR(ValueError, "divisor_override cannot be 0",
              rt::avg_pool2d(x, 2, {.divisor_override = 0}));
  CHECK_ERROR(DTypeError, "avg_pool2d: expected a floating-point or int64 input, got int32",
              rt::avg_pool2d(x.to(rt::int32), 2));
  CHECK_ERROR(DTypeError, "max_pool2d_with_indices: expected a floating-point or integer",
              rt::max_pool2d_with_indices(x.to(rt::bool_), 2));
  CHECK_ERROR(ValueError, "not negative, got (-1, 2)", rt::adaptive_avg_pool2d(x, {-1, 2}));
  CHECK_ERROR(ShapeError, "none of them 0", rt::adaptive_avg_pool2d(rt::ones({1, 0, 2}), 2));
}

TEST_CASE("pooling of volumes matches the maximum and the mean over windows") {
  const auto x = rt::randint(-9, 10, {2, 3, 6, 7, 5});
  const auto windows = x.unfold(2, 3, 2).unfold(3, 2, 3).unfold(4, 2, 1).flatten(5);
  const auto [values, indices] = rt::max_pool3d_with_indices(x, {3, 2, 2}, {.stride = {2, 3, 1}});
  CHECK_SAME(values, windows.amax(-1));
  // Of equal elements the first is taken.
  const auto places = rt::arange(6 * 7 * 5).view({6, 7, 5}).expand_as(x);
  const auto candidates = places.unfold(2, 3, 2).unfold(3, 2, 3).unfold(4, 2, 1).flatten(5);
  CHECK_SAME(indices, rt::where(windows == values.unsqueeze(-1), candidates, 999).amin(-1));
  CHECK_SAME(rt::avg_pool3d(x, {3, 2, 2}, {.stride = {2, 3, 1}}),
             windows.sum(-1).div(12, {rt::RoundingMode::trunc}));
}

TEST_CASE("adaptive max pooling takes the first of equal elements, and a NaN before all") {
  const auto x = rt::tensor({{1.0, 5.0, 5.0, 2.0, rt::testing::nan}});
  const auto [values, indices] = rt::adaptive_max_pool1d_with_indices(x, 3);
  CHECK_SAME(values, rt::tensor({{5.0, 5.0, rt::testing::nan}}));
  CHECK_SAME(indices, rt::tensor({{1, 1, 4}}));
}

TEST_CASE("adaptive pools and those of volumes give empty results, with gradients") {
  const auto x = rt::ones({2, 3, 4, 4}, {.requires_grad = true});
  const auto none = x.unsqueeze(0).slice(0, 1);
  for (const auto& result :
       {rt::adaptive_max_pool2d(x, {0, 2}), rt::adaptive_max_pool3d(none, 3),
        rt::adaptive_avg_pool3d(x, {0, 2, 2}), rt::adaptive_avg_pool3d(x, {2, 2, 0}),
        rt::max_pool3d_with_indices(none, 2).values, rt::avg_pool3d(none, 2)}) {
    CHECK(result.numel() == 0);
    CHECK_SAME(rt::autograd::grad({result.sum()}, {x}, {{}, true})[0], rt::zeros_like(x));
  }
}
