#include "ops/samples/samples.h"

namespace retape::testing {
namespace {}  // namespace

SAMPLES(convolutions) {
  sample("conv2d", {reals({2, 4, 3}), reals({3, 2, 2, 2})}, OF(conv2d(a, b)));
  sample("convolution", {reals({2, 4, 5, 4}), reals({2, 2, 2, 3}), reals(2)},
         OF(conv2d(a, b, c, {.stride = {2, 1}, .padding = 1, .dilation = {2, 1}, .groups = 2})));
  for (const char* op :
       {"convolution", "convolution_input_gradient", "convolution_weight_gradient"}) {
    sample(op, {reals({2, 2, 4, 4}), reals({3, 2, 3, 3}), reals(3)},
           OF(conv2d(a, b, c, {.stride = 2, .padding = 1})));
  }
  sample("conv1d", {reals({2, 2, 5}), reals({2, 1, 2}), reals(2)},
         OF(conv1d(a, b, c, {.padding = "same", .dilation = 3, .groups = 2})));
  sample("conv1d", {complexes({2, 4}), complexes({1, 2, 2}), complexes(1)}, OF(conv1d(a, b, c)));
  sample("conv3d", {reals({1, 2, 3, 2, 3}), reals({2, 2, 2, 1, 2}), reals(2)},
         OF(conv3d(a, b, c, {.stride = {1, 2, 1}, .padding = {0, 1, 0}})));
  sample("conv_transpose1d", {reals({2, 3}), reals({2, 1, 2})},
         OF(conv_transpose1d(a, b, {}, {.output_padding = 2, .dilation = 3})));
  for (const char* op : {"conv_transpose2d", "transposed_convolution"}) {
    sample(op, {reals({2, 2, 2, 3}), reals({2, 2, 3, 2}), reals(4)},
           OF(conv_transpose2d(
               a, b, c, {.stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2})));
  }
}

SAMPLES(pooling) {
  sample("max_pool2d", {reals({2, 1, 4, 5})}, OF(max_pool2d(a, 2)));
  sample("max_pool2d", {reals({1, 5, 7})},
         OF(max_pool2d(a, {3, 2},
                       {.stride = {1, 3}, .padding = 1, .dilation = {1, 2}, .ceil_mode = true})));
  sample("max_pool1d", {reals({2, 2, 7})}, OF(max_pool1d(a, 3, {.stride = 2, .padding = 1})));
  sample("max_pool1d_with_indices", {reals({2, 5})}, OF(max_pool1d_with_indices(a, 2)));
  sample("max_pool2d_with_indices", {reals({1, 2, 3, 4})},
         OF(max_pool2d_with_indices(channels_last(a), 2, {.stride = 1})));

  sample("avg_pool1d", {reals({2, 7})},
         OF(avg_pool1d(a, 3, {.stride = 2, .padding = 1, .count_include_pad = false})));
  sample("avg_pool2d", {reals({1, 2, 4, 5})},
         OF(avg_pool2d(a, {3, 2}, {.stride = {2, 3}, .padding = 1, .ceil_mode = true})));
  sample("avg_pool2d_gradient", {reals({2, 2, 3, 4})},
         OF(avg_pool2d(channels_last(a), 2, {.stride = 1, .divisor_override = 3}).square()));
  sample("adaptive_avg_pool2d", {reals({2, 5, 3})}, OF(adaptive_avg_pool2d(a, {3, 4})));
  sample("adaptive_avg_pool2d", {reals({1, 2, 2, 3})}, OF(adaptive_avg_pool2d(a, 1)));
}

SAMPLES(resampling) {
  sample("pad", {reals({2, 3})}, OF(pad(a, {1, 2}, {.value = 2})));
  sample("pad", {complexes({3, 3})}, OF(pad(a, {-1, 2, 1, -2})));
  sample("pad", {reals({1, 2, 3, 3})},
         OF(pad(channels_last(a), {2, 1, -1, 2}, {.mode = PadMode::reflect})));
  sample("pad", {reals({2, 3})}, OF(pad(a, {4, -1}, {.mode = PadMode::replicate})));
  sample("pad", {reals({1, 2, 3})}, OF(pad(a, {-1, 2, 2, 1}, {.mode = PadMode::circular})));

  sample("interpolate", {reals({1, 1, 2, 3, 2})}, OF(interpolate(a, {.size = {3, 2, 4}})));
  sample("interpolate", {reals({1, 2, 4})},
         OF(interpolate(a, {.scale_factor = {1.7}, .mode = InterpolateMode::linear})));
  sample(
      "interpolate", {reals({1, 2, 3, 4})},
      OF(interpolate(channels_last(a),
                     {.size = {4, 3}, .mode = InterpolateMode::bilinear, .align_corners = true})));
}

}  // namespace retape::testing
