#include "support/check.h"

TEST_CASE("a convolution is a product with the unfolded input, and its transpose a fold") {
  const auto x = rt::randn({2, 3, 9, 8}, {.dtype = rt::float64});
  // With the larger kernel there are fewer patches than taps.
  for (const int64_t size : {2, 5}) {
    const auto weight = rt::randn({4, 3, size, 3}, x.options());
    const rt::FoldOptions patches{.dilation = {1, 2}, .padding = {1, 2}, .stride = {3, 1}};
    const auto y = rt::conv2d(x, weight, {}, {patches.stride, patches.padding, patches.dilation});
    CHECK_CLOSE(weight.flatten(1).matmul(rt::unfold(x, {size, 3}, patches)), y.flatten(2));
    CHECK_CLOSE(
        rt::fold(weight.flatten(1).t().matmul(y.flatten(2)), {9, 8}, {size, 3}, patches),
        rt::conv_transpose2d(y, weight, {}, {patches.stride, patches.padding, 0, 1, {1, 2}}));
  }
}

TEST_CASE("fold rounds 16-bit sums once") {
  const auto columns = rt::ones({400, 441}, {.dtype = rt::bfloat16});
  CHECK(rt::fold(columns, 40, 20).max().item<double>() == 400);
}

TEST_CASE("pixel_shuffle turns channels into squares, and pixel_unshuffle turns them back") {
  const auto x = rt::arange(8).view({4, 1, 2});
  const auto shuffled = rt::pixel_shuffle(x, 2);
  CHECK_SAME(shuffled, rt::tensor({{{0, 2, 1, 3}, {4, 6, 5, 7}}}));
  CHECK_SAME(rt::pixel_unshuffle(shuffled, 2), x);
  constexpr auto format = rt::MemoryFormat::channels_last;
  CHECK(rt::pixel_shuffle(rt::ones({2, 8, 3, 3}).contiguous(format), 2).is_contiguous(format));
}

TEST_CASE("patches and shuffled pixels are copies, also where nothing moves") {
  const auto x = rt::ones({1, 1, 1});
  for (const auto& result :
       {rt::unfold(x, 1), rt::fold(x, 1, 1), rt::pixel_shuffle(x, 1), rt::pixel_unshuffle(x, 1)}) {
    result.zero_();
  }
  CHECK(x.item<double>() == 1);
}

TEST_CASE("patches and pixel shuffles refuse bad input") {
  const auto x = rt::ones({4, 3, 3});
  CHECK_ERROR(ShapeError, "unfold: a kernel that spans 4", rt::unfold(x, 4));
  CHECK_ERROR(ValueError, "unfold: the kernel size", rt::unfold(x, 2, {.stride = 0}));
  CHECK_ERROR(DTypeError, "unfold: expected", rt::unfold(x.to(rt::int64), 2));
  CHECK_ERROR(ShapeError, "fold: expected (channels * 4, 9 patches)", rt::fold(x, 4, 2));
  CHECK_ERROR(ShapeError, "fold: a height or a width", rt::fold(x, -1, 1));
  CHECK_ERROR(ShapeError, "pixel_shuffle: 9 does not divide dim 0", rt::pixel_shuffle(x, 3));
  CHECK_ERROR(ShapeError, "pixel_unshuffle: 2 does not divide dim 1", rt::pixel_unshuffle(x, 2));
  CHECK_ERROR(ValueError, "the factor must be", rt::pixel_shuffle(x, 0));
}
