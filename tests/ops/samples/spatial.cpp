#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

template <int N>
Sizes<N> per_dim(Arguments& any, int64_t right) {
  Sizes<N> sizes = right;
  for (int64_t& size : sizes.values) size = any.integer(right);
  return sizes;
}

template <int N>
ConvOptions<N> conv_options(Arguments& any, int64_t groups) {
  return {per_dim<N>(any, 1), any.flag() ? ConvPadding<N>("same") : per_dim<N>(any, 1),
          per_dim<N>(any, 1), any.integer(groups)};
}

template <int N>
ConvTransposeOptions<N> conv_transpose_options(Arguments& any) {
  return {per_dim<N>(any, 2), per_dim<N>(any, 1), per_dim<N>(any, 1), any.integer(1),
          per_dim<N>(any, 1)};
}

template <int N>
MaxPoolOptions<N> max_pool_options(Arguments& any) {
  return {any.flag() ? Sizes<N>() : per_dim<N>(any, 2), per_dim<N>(any, 1), per_dim<N>(any, 1),
          any.flag()};
}

template <int N>
AvgPoolOptions<N> avg_pool_options(Arguments& any) {
  return {any.flag() ? Sizes<N>() : per_dim<N>(any, 2), per_dim<N>(any, 1), any.flag(), any.flag(),
          any.optional(3)};
}

/// Pools with as much padding as is allowed, which lets a window of any size fit.
template <class Options>
Tensor pool_with_most_padding(Tensor (*pool)(const Tensor&, Size2, const Options&),
                              Arguments& any) {
  const int64_t size = any.integer(3);
  return pool(images(any), size, {.stride = any.integer(1), .padding = size / 2});
}

InterpolateOptions interpolate_options(Arguments& any, const Shape& size) {
  InterpolateOptions options{.mode = any.choice(InterpolateMode::area)};
  if (any.flag()) {
    options.scale_factor = {any.real(1.5)};
    options.recompute_scale_factor = any.flag();
  } else {
    options.size = any.shape(size);
  }
  if (any.flag()) options.align_corners = any.flag();
  options.antialias = any.flag();
  return options;
}

}  // namespace

OP(conv2d, Operands::small) {
  SAMPLE((reals({2, 4, 3}), reals({3, 2, 2, 2})), conv2d(a, b));
  WILD(conv2d(images(any), any.reals({3, 4, 3, 2}), any.or_none(any.reals(3)),
              conv_options<2>(any, 1)));
}

OP(convolution, Operands::small) {
  SAMPLE((reals({2, 4, 5, 4}), reals({2, 2, 2, 3}), reals(2)),
         conv2d(a, b, c, {.stride = {2, 1}, .padding = 1, .dilation = {2, 1}, .groups = 2}));
  SAMPLE((reals({2, 2, 4, 4}), reals({3, 2, 3, 3}), reals(3)),
         conv2d(a, b, c, {.stride = 2, .padding = 1}));
}

OP(convolution_input_gradient, Operands::small) {
  SAMPLE((reals({2, 2, 4, 4}), reals({3, 2, 3, 3}), reals(3)),
         conv2d(a, b, c, {.stride = 2, .padding = 1}));
}

OP(convolution_weight_gradient, Operands::small) {
  SAMPLE((reals({2, 2, 4, 4}), reals({3, 2, 3, 3}), reals(3)),
         conv2d(a, b, c, {.stride = 2, .padding = 1}));
}

OP(conv1d, Operands::small) {
  SAMPLE((reals({2, 2, 5}), reals({2, 1, 2}), reals(2)),
         conv1d(a, b, c, {.padding = "same", .dilation = 3, .groups = 2}));
  SAMPLE((complexes({2, 4}), complexes({1, 2, 2}), complexes(1)), conv1d(a, b, c));
  WILD(conv1d(rows(any), any.reals({6, 2, 3}), any.or_none(any.reals(6)), conv_options<1>(any, 2)));
}

OP(conv3d, Operands::small) {
  SAMPLE((reals({1, 2, 3, 2, 3}), reals({2, 2, 2, 1, 2}), reals(2)),
         conv3d(a, b, c, {.stride = {1, 2, 1}, .padding = {0, 1, 0}}));
  WILD(conv3d(images(any), any.reals({3, 2, 1, 2, 1}), any.or_none(any.reals(3)),
              conv_options<3>(any, 1)));
}

OP(conv_transpose1d, Operands::small) {
  SAMPLE((reals({2, 3}), reals({2, 1, 2})),
         conv_transpose1d(a, b, {}, {.output_padding = 2, .dilation = 3}));
  WILD(conv_transpose1d(rows(any), any.reals({4, 3, 2}), any.or_none(any.reals(3)),
                        conv_transpose_options<1>(any)));
}

OP(conv_transpose2d, Operands::small) {
  SAMPLE((reals({2, 2, 2, 3}), reals({2, 2, 3, 2}), reals(4)),
         conv_transpose2d(a, b, c,
                          {.stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2}));
  WILD(conv_transpose2d(images(any), any.reals({4, 3, 1, 2}), any.or_none(any.reals(3)),
                        conv_transpose_options<2>(any)));
}

OP(conv_transpose3d, Operands::small) {
  SAMPLE((reals({1, 2, 2, 1, 2}), reals({2, 1, 2, 2, 1}), reals(1)),
         conv_transpose3d(a, b, c, {.stride = {2, 1, 2}, .output_padding = {1, 0, 0}}));
  WILD(conv_transpose3d(images(any), any.reals({2, 3, 1, 2, 2}), any.or_none(any.reals(3)),
                        conv_transpose_options<3>(any)));
}

OP(transposed_convolution, Operands::small) {
  SAMPLE((reals({2, 2, 2, 3}), reals({2, 2, 3, 2}), reals(4)),
         conv_transpose2d(a, b, c,
                          {.stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2}));
}

OP(max_pool2d) {
  SAMPLE((reals({2, 1, 4, 5})), max_pool2d(a, 2));
  SAMPLE((reals({1, 5, 7})),
         max_pool2d(a, {3, 2},
                    {.stride = {1, 3}, .padding = 1, .dilation = {1, 2}, .ceil_mode = true}));
  WILD(max_pool2d(images(any), per_dim<2>(any, 3), max_pool_options<2>(any)));
  WILD(pool_with_most_padding(max_pool2d, any));
}

OP(max_pool1d) {
  SAMPLE((reals({2, 2, 7})), max_pool1d(a, 3, {.stride = 2, .padding = 1}));
  WILD(max_pool1d(rows(any), per_dim<1>(any, 3), max_pool_options<1>(any)));
}

OP(max_pool1d_with_indices) {
  SAMPLE((reals({2, 5})), max_pool1d_with_indices(a, 2));
  WILD(max_pool1d_with_indices(rows(any), per_dim<1>(any, 3), max_pool_options<1>(any)));
}

OP(max_pool2d_with_indices) {
  SAMPLE((reals({1, 2, 3, 4})), max_pool2d_with_indices(channels_last(a), 2, {.stride = 1}));
  WILD(max_pool2d_with_indices(images(any), per_dim<2>(any, 3), max_pool_options<2>(any)));
}

OP(max_pool3d) {
  SAMPLE((reals({2, 1, 3, 4, 3})), max_pool3d(a, 2, {.stride = {1, 2, 2}, .ceil_mode = true}));
  WILD(max_pool3d(images(any), per_dim<3>(any, 3), max_pool_options<3>(any)));
}

OP(max_pool3d_with_indices) {
  SAMPLE((reals({2, 3, 2, 3})), max_pool3d_with_indices(a, 2, {.padding = {1, 0, 1}}));
  WILD(max_pool3d_with_indices(images(any), per_dim<3>(any, 3), max_pool_options<3>(any)));
}

OP(avg_pool3d) {
  SAMPLE((reals({2, 1, 3, 4, 3})), avg_pool3d(a, 2, {.padding = 1, .count_include_pad = false}));
  WILD(avg_pool3d(images(any), per_dim<3>(any, 3), avg_pool_options<3>(any)));
}

OP(avg_pool1d) {
  SAMPLE((reals({2, 7})),
         avg_pool1d(a, 3, {.stride = 2, .padding = 1, .count_include_pad = false}));
  WILD(avg_pool1d(rows(any), per_dim<1>(any, 3), avg_pool_options<1>(any)));
}

OP(avg_pool2d) {
  SAMPLE((reals({1, 2, 4, 5})),
         avg_pool2d(a, {3, 2}, {.stride = {2, 3}, .padding = 1, .ceil_mode = true}));
  WILD(avg_pool2d(images(any), per_dim<2>(any, 3), avg_pool_options<2>(any)));
  WILD(pool_with_most_padding(avg_pool2d, any));
}

OP(avg_pool2d_gradient) {
  SAMPLE((reals({2, 2, 3, 4})),
         avg_pool2d(channels_last(a), 2, {.stride = 1, .divisor_override = 3}).square());
}

OP(adaptive_avg_pool2d, Operands::small) {
  SAMPLE((reals({2, 5, 3})), adaptive_avg_pool2d(a, {3, 4}));
  SAMPLE((reals({1, 2, 2, 3})), adaptive_avg_pool2d(a, 1));
  WILD(adaptive_avg_pool2d(images(any), per_dim<2>(any, 3)));
}

OP(adaptive_avg_pool1d, Operands::small) {
  SAMPLE((reals({2, 7})), adaptive_avg_pool1d(a, 3));
  WILD(adaptive_avg_pool1d(rows(any), per_dim<1>(any, 3)));
}

OP(adaptive_max_pool1d, Operands::small) {
  SAMPLE((reals({2, 7})), adaptive_max_pool1d(a, 3));
  WILD(adaptive_max_pool1d(rows(any), per_dim<1>(any, 3)));
}

OP(adaptive_max_pool1d_with_indices, Operands::small) {
  SAMPLE((reals({2, 7})), adaptive_max_pool1d_with_indices(a, 3));
  WILD(adaptive_max_pool1d_with_indices(rows(any), per_dim<1>(any, 3)));
}

OP(adaptive_max_pool2d, Operands::small) {
  SAMPLE((reals({1, 2, 5, 3})), adaptive_max_pool2d(a, {3, 4}));
  WILD(adaptive_max_pool2d(images(any), per_dim<2>(any, 3)));
}

OP(adaptive_max_pool2d_with_indices, Operands::small) {
  SAMPLE((reals({1, 2, 5, 3})), adaptive_max_pool2d_with_indices(channels_last(a), {3, 4}));
  WILD(adaptive_max_pool2d_with_indices(images(any), per_dim<2>(any, 3)));
}

OP(adaptive_avg_pool3d, Operands::small) {
  SAMPLE((reals({2, 1, 3, 4, 3})), adaptive_avg_pool3d(a, 2));
  WILD(adaptive_avg_pool3d(images(any), per_dim<3>(any, 3)));
}

OP(adaptive_max_pool3d, Operands::small) {
  SAMPLE((reals({2, 1, 3, 4, 3})), adaptive_max_pool3d(a, 2));
  WILD(adaptive_max_pool3d(images(any), per_dim<3>(any, 3)));
}

OP(adaptive_max_pool3d_with_indices, Operands::small) {
  SAMPLE((reals({2, 1, 3, 4, 3})), adaptive_max_pool3d_with_indices(a, 2));
  WILD(adaptive_max_pool3d_with_indices(images(any), per_dim<3>(any, 3)));
}

OP(pad) {
  SAMPLE((reals({2, 3})), pad(a, {1, 2}, {.value = 2}));
  SAMPLE((complexes({3, 3})), pad(a, {-1, 2, 1, -2}));
  SAMPLE((reals({1, 2, 3, 3})), pad(channels_last(a), {2, 1, -1, 2}, {.mode = PadMode::reflect}));
  SAMPLE((reals({2, 3})), pad(a, {4, -1}, {.mode = PadMode::replicate}));
  SAMPLE((reals({1, 2, 3})), pad(a, {-1, 2, 2, 1}, {.mode = PadMode::circular}));
  WILD(pad(images(any), any.list({1, 2, -1, 1}), {any.choice(PadMode::circular), any.scalar(0)}));
}

OP(interpolate) {
  SAMPLE((reals({1, 1, 2, 3, 2})), interpolate(a, {.size = {3, 2, 4}}));
  SAMPLE((reals({1, 2, 4})),
         interpolate(a, {.scale_factor = {1.7}, .mode = InterpolateMode::linear}));
  SAMPLE((reals({1, 2, 3, 4})),
         interpolate(channels_last(a),
                     {.size = {4, 3}, .mode = InterpolateMode::bilinear, .align_corners = true}));
  SAMPLE((reals({1, 1, 2, 3, 2})), interpolate(a, {.size = 3, .mode = InterpolateMode::trilinear}));
  SAMPLE((reals({2, 1, 5})), interpolate(a, {.size = 3, .mode = InterpolateMode::area}));
  SAMPLE((reals({2, 1, 3, 4})), interpolate(a, {.size = {4, 3}, .mode = InterpolateMode::bicubic}));
  SAMPLE((reals({2, 1, 2, 8})),
         interpolate(a, {.size = 3, .mode = InterpolateMode::bicubic, .antialias = true}));
  WILD(interpolate(rows(any), interpolate_options(any, 3)));
  WILD(interpolate(images(any), interpolate_options(any, {3, 7})));
}

}  // namespace retape::testing
