#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

Size2 pair_near(Arguments& any, int64_t right) { return {any.integer(right), any.integer(right)}; }

FoldOptions fold_options(Arguments& any) {
  return {pair_near(any, 1), pair_near(any, 1), pair_near(any, 2)};
}

GridSampleOptions grid_sample_options(Arguments& any) {
  return {any.choice(GridSampleMode::bicubic), any.choice(GridSamplePadding::reflection),
          any.flag()};
}

/// Some of the points lie beyond the edges.
Tensor grid_points(const Shape& shape) { return between(-1.37, 1.53, shape); }

}  // namespace

OP(im2col) {
  SAMPLE((reals({2, 2, 3, 4})), unfold(a, 2, {.dilation = {1, 2}, .padding = {1, 0}}));
  WILD(unfold(images(any), pair_near(any, 3), fold_options(any)));
}

OP(fold) {
  SAMPLE((reals({2, 6, 4})), fold(a, {4, 3}, {3, 2}, {.padding = {0, 1}, .stride = {1, 2}}));
  WILD(fold(any.reals({2, 18, 9}), pair_near(any, 5), pair_near(any, 3), fold_options(any)));
}

OP(pixel_shuffle) {
  SAMPLE((reals({2, 4, 1, 2})), pixel_shuffle(a, 2));
  WILD(pixel_shuffle(images(any), any.integer(2)));
}

OP(pixel_unshuffle) {
  SAMPLE((complexes({2, 2, 4})), pixel_unshuffle(a, 2));
  WILD(pixel_unshuffle(any.reals({2, 3, 4, 6}), any.integer(2)));
}

OP(grid_sample) {
  using enum GridSampleMode;
  using enum GridSamplePadding;
  SAMPLE((reals({2, 2, 2, 3}), grid_points({2, 1, 3, 2})), grid_sample(a, b));
  SAMPLE((reals({1, 2, 3, 2}), grid_points({1, 2, 2, 2})), grid_sample(a, b, {nearest, border}));
  SAMPLE((reals({1, 1, 3, 4}), grid_points({1, 2, 2, 2})),
         grid_sample(a, b, {bicubic, reflection, true}));
  SAMPLE((reals({1, 1, 2, 3, 2}), grid_points({1, 2, 1, 2, 3})),
         grid_sample(a, b, {bilinear, reflection}));
  WILD(grid_sample(images(any), any.reals({2, 3, 7, 2}), grid_sample_options(any)));
  WILD(grid_sample(any.reals({2, 4, 5, 6, 1}), any.reals({2, 1, 7, 1, 3}),
                   grid_sample_options(any)));
}

OP(affine_grid) {
  SAMPLE((reals({2, 2, 3})), affine_grid(a, {2, 1, 3, 2}));
  SAMPLE((reals({1, 3, 4})), affine_grid(a, {1, 1, 2, 1, 3}, {true}));
  WILD(affine_grid(any.reals({2, 2, 3}), any.shape({2, 4, 5, 6}), {any.flag()}));
}

}  // namespace retape::testing
