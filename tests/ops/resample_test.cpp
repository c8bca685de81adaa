#include "support/check.h"

using Mode = rt::InterpolateMode;
using rt::PadMode;

TEST_CASE("pad fills, mirrors, repeats or wraps") {
  const auto x = rt::tensor({{1, 2, 3, 4}});
  CHECK_SAME(rt::pad(x, {2, 1}, {.value = 9}), rt::tensor({{9, 9, 1, 2, 3, 4, 9}}));
  CHECK_SAME(rt::pad(x, {2, 3}, {PadMode::reflect}), rt::tensor({{3, 2, 1, 2, 3, 4, 3, 2, 1}}));
  CHECK_SAME(rt::pad(x, {2, 1}, {PadMode::replicate}), rt::tensor({{1, 1, 1, 2, 3, 4, 4}}));
  CHECK_SAME(rt::pad(x, {2, 1}, {PadMode::circular}), rt::tensor({{3, 4, 1, 2, 3, 4, 1}}));
  CHECK_SAME(rt::pad(x, {0, -2, 1, 0}), rt::tensor({{0, 0}, {1, 2}}));
}

TEST_CASE("a reflection reaches what a negative size crops, and a wrap does not") {
  const auto x = rt::tensor({{1, 2, 3, 4}});
  CHECK_SAME(rt::pad(x, {-3, 2}, {PadMode::reflect}), rt::tensor({{4, 3, 2}}));
  CHECK_SAME(rt::pad(x, {-5, 3}, {PadMode::replicate}), rt::tensor({{4, 4}}));
  CHECK_SAME(rt::pad(x, {-2, 1}, {PadMode::circular}), rt::tensor({{3, 4, 3}}));
}

TEST_CASE("pad and interpolate copy, also where they change nothing") {
  const auto x = rt::ones({1, 1, 2});
  for (const auto mode :
       {PadMode::constant, PadMode::reflect, PadMode::replicate, PadMode::circular}) {
    rt::pad(x, {0, 0}, {mode}).zero_();
  }
  for (const auto mode : {Mode::nearest, Mode::linear}) {
    rt::interpolate(x, {.size = 2, .mode = mode}).zero_();
  }
  CHECK_SAME(x, rt::ones({1, 1, 2}));
}

TEST_CASE("nearest rounds a result's position down, and nearest_exact its centre") {
  const auto x = rt::arange(5.0).view({1, 1, 5});
  CHECK_SAME(rt::interpolate(x, {.size = 3}).flatten(), rt::tensor({0.0, 1.0, 3.0}));
  CHECK_SAME(rt::interpolate(x, {.size = 3, .mode = Mode::nearest_exact}).flatten(),
             rt::tensor({0.0, 2.0, 4.0}));
}

TEST_CASE("a scale factor sets the step, unless it is recomputed from the rounded size") {
  const auto x = rt::arange(5.0).view({1, 1, 5});
  CHECK_SAME(rt::interpolate(x, {.scale_factor = {1.19}}).flatten(),
             rt::tensor({0.0, 0.0, 1.0, 2.0, 3.0}));
  CHECK_SAME(rt::interpolate(x, {.scale_factor = {1.19}, .recompute_scale_factor = true}), x);
}

TEST_CASE("linear interpolation aligns the edges of the elements, or their centres") {
  const auto x = rt::tensor({{{0.0, 12.0}}});
  CHECK_SAME(rt::interpolate(x, {.size = 4, .mode = Mode::linear}),
             rt::tensor({{{0.0, 3.0, 9.0, 12.0}}}));
  CHECK_CLOSE(rt::interpolate(x, {.size = 4, .mode = Mode::linear, .align_corners = true}),
              rt::tensor({{{0.0, 4.0, 8.0, 12.0}}}));
  const auto bytes = rt::tensor({{{{0, 10}, {255, 255}}}}).to(rt::uint8);
  CHECK_SAME(rt::interpolate(bytes, {.size = {1, 4}, .mode = Mode::bilinear}).flatten(),
             rt::tensor({128, 129, 132, 133}).to(rt::uint8));
}

TEST_CASE("pad and interpolate keep channels last") {
  constexpr auto format = rt::MemoryFormat::channels_last;
  const auto x = rt::randn({2, 3, 4, 5});
  const auto check = [&](const auto& resize) {
    const rt::Tensor result = resize(x.contiguous(format));
    CHECK(result.is_contiguous(format));
    CHECK_CLOSE(result, resize(x));
  };
  for (const auto mode : {PadMode::constant, PadMode::reflect, PadMode::replicate}) {
    check([&](const rt::Tensor& t) { return rt::pad(t, {1, 2, -1, 3}, {mode}); });
  }
  for (const auto mode : {Mode::nearest, Mode::bilinear}) {
    check([&](const rt::Tensor& t) { return rt::interpolate(t, {.size = {7, 3}, .mode = mode}); });
  }
}

TEST_CASE("pad refuses bad input") {
  const auto x = rt::ones({2, 3});
  CHECK_ERROR(ShapeError, "pad: expected a pair of sizes", rt::pad(x, {1, 1, 1}));
  CHECK_ERROR(ShapeError, "crop more than a dim's 3 elements", rt::pad(x, {-4, 5}));
  CHECK_ERROR(ValueError, "pad: sizes must lie between", rt::pad(x, {INT64_MIN, 0}));
  CHECK_ERROR(ShapeError, "a reflection must be shorter", rt::pad(x, {3, 0}, {PadMode::reflect}));
  CHECK_ERROR(ShapeError, "leave nothing", rt::pad(x, {-2, -1}, {PadMode::replicate}));
  CHECK_ERROR(ShapeError, "at most once", rt::pad(x, {-1, 3}, {PadMode::circular}));
  CHECK_ERROR(ShapeError, "follow the channels", rt::pad(x, {1, 1, 1, 1}, {PadMode::replicate}));
  CHECK_ERROR(ValueError, "only the constant mode", rt::pad(x, {1, 1}, {PadMode::reflect, 1}));
  CHECK_ERROR(Error, "pad: ", rt::pad(x.to(rt::uint8), {1, 1}, {.value = 300}));
}

TEST_CASE("interpolate refuses bad input") {
  const auto x = rt::ones({1, 2, 3});
  CHECK_ERROR(ValueError, "either size or scale_factor", rt::interpolate(x, {}));
  CHECK_ERROR(ShapeError, "one for each spatial dim", rt::interpolate(x, {.size = {2, 2}}));
  CHECK_ERROR(ShapeError, "got 0 for dim 2", rt::interpolate(x, {.scale_factor = {0.1}}));
  CHECK_ERROR(ShapeError, "got nan", rt::interpolate(x, {.scale_factor = {rt::testing::nan}}));
  CHECK_ERROR(ShapeError, "bilinear 2", rt::interpolate(x, {.size = 2, .mode = Mode::bilinear}));
  CHECK_ERROR(ValueError, "take align_corners",
              rt::interpolate(x, {.size = 2, .align_corners = false}));
  CHECK_ERROR(DTypeError, "or uint8 input, got int64",
              rt::interpolate(x.to(rt::int64), {.size = 2}));
}

TEST_CASE("antialiasing widens the filter, and so sees what plain interpolation steps over") {
  const auto x = rt::tensor({{{{8.0, 0.0, 0.0, 0.0}}}});
  CHECK(rt::interpolate(x, {.size = 1, .mode = Mode::bilinear}).item<double>() == 0);
  // A triangle of radius 4 weighs the elements as 5, 7, 7 and 5.
  CHECK_CLOSE(rt::interpolate(x, {.size = 1, .mode = Mode::bilinear, .antialias = true}),
              rt::full({1, 1, 1, 1}, 8 * 5 / 24.0));
  CHECK(rt::interpolate(x, {.size = 1, .mode = Mode::area}).item<double>() == 2);
}

TEST_CASE("an antialiased infinity reaches only the results whose filter covers it") {
  const auto x = rt::ones({1, 1, 1, 40});
  x.select(3, 39).fill_(rt::testing::inf);
  const auto expected = rt::ones({1, 1, 1, 8});
  expected.select(3, 7).fill_(rt::testing::inf);
  CHECK_CLOSE(rt::interpolate(x, {.size = {1, 8}, .mode = Mode::bilinear, .antialias = true}),
              expected);
}

TEST_CASE("bicubic overshoots, and in bytes is clamped") {
  const auto x = rt::tensor({{{{0.0, 0.0, 255.0, 255.0}}}});
  const rt::InterpolateOptions options{.size = {1, 8}, .mode = Mode::bicubic};
  const auto floats = rt::interpolate(x, options);
  CHECK(floats.min().item<double>() < 0);
  CHECK_SAME(rt::interpolate(x.to(rt::uint8), options), floats.round().clamp(0, 255).to(rt::uint8));
}

TEST_CASE("antialias needs a mode with a filter for images, and lanczos needs antialias") {
  const auto x = rt::ones({1, 2, 3, 3});
  CHECK_ERROR(ValueError, "take antialias", rt::interpolate(x, {.size = 2, .antialias = true}));
  CHECK_ERROR(ValueError, "needs antialias",
              rt::interpolate(x, {.size = 2, .mode = Mode::lanczos}));
}
