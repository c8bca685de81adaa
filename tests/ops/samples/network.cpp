#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(layers) {
  sample("linear", {reals({2, 3}), reals({4, 3}), reals(4)}, OF(linear(a, b, c)));
  sample("linear", {reals({2, 2, 3}), reals({4, 3})}, OF(linear(a, b)));
  sample("linear", {complexes(3), complexes({2, 3}), complexes(2)}, OF(linear(a, b, c)));

  sample("conv2d", {reals({2, 4, 3}), reals({3, 2, 2, 2})}, OF(conv2d(a, b)));
  sample("convolution", {reals({2, 4, 5, 4}), reals({2, 2, 2, 3}), reals(2)},
         OF(conv2d(a, b, c, {.stride = {2, 1}, .padding = 1, .dilation = {2, 1}, .groups = 2})));
  for (const char* op :
       {"convolution", "convolution_input_gradient", "convolution_weight_gradient"}) {
    sample(op, {reals({2, 2, 4, 4}), reals({3, 2, 3, 3}), reals(3)},
           OF(conv2d(a, b, c, {.stride = 2, .padding = 1})));
  }

  sample("max_pool2d", {reals({2, 1, 4, 5})}, OF(max_pool2d(a, 2)));
  sample("max_pool2d", {reals({1, 5, 7})},
         OF(max_pool2d(a, {3, 2},
                       {.stride = {1, 3}, .padding = 1, .dilation = {1, 2}, .ceil_mode = true})));
}

SAMPLES(losses) {
  const Tensor target = tensor({18, -100, 0});
  sample("cross_entropy", {reals({3, 19}), target}, OF(cross_entropy(a, b)));
  sample("cross_entropy", {reals({3, 19}), target},
         OF(cross_entropy(a, b, {.reduction = Reduction::sum})));
  sample("cross_entropy", {reals({2, 3, 2}), tensor({{0, 2}, {1, 1}})},
         OF(cross_entropy(a, b, {.ignore_index = 2, .reduction = Reduction::none})));
  sample("cross_entropy", {reals(3), tensor(1)}, OF(cross_entropy(a, b)));
}

}  // namespace retape::testing
