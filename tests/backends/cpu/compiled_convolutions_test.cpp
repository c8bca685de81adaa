#include <retape/compile.h>
#include <retape/retape.h>

#include <string>
#include <vector>

#include "compiler/replayed.h"
#include "exact_operands.h"

namespace {

using rt::Tensor;

struct PooledLayer {
  rt::Shape input;
  rt::Shape weight;
  int64_t window = 2;  ///< of the pooling, whose stride is 2
  bool wants_input_grad = true;
  bool is_channels_last = false;
  bool has_relu = true;
};

/// Compares the result and the gradients with eager's, and returns the listing.
std::string check_pooled_layer(const PooledLayer& layer) {
  const auto step = [&layer](const Tensor& images, const Tensor& filters, const Tensor& biases) {
    const Tensor x = images.detach().requires_grad_(layer.wants_input_grad);
    const Tensor weight = filters.detach().requires_grad_();
    const Tensor bias = biases.detach().requires_grad_();
    const Tensor y =
        rt::conv2d(x, weight, bias, {.padding = 1, .groups = x.size(1) / weight.size(1)});
    const Tensor pooled =
        rt::max_pool2d(layer.has_relu ? y.relu() : y, layer.window, {.stride = 2});
    pooled.sin().sum().backward();
    std::vector results{pooled.detach(), weight.grad(), bias.grad()};
    if (layer.wants_input_grad) results.push_back(x.grad());
    return results;
  };
  Tensor x = rt::randn(layer.input);
  if (layer.is_channels_last) x = x.clone(rt::MemoryFormat::channels_last);
  return to_string(rt::testing::check_replayed(step, x, rt::randn(layer.weight) / 4,
                                               rt::randn({layer.weight[0]}) - 1));
}

bool mentions(const std::string& listing, const std::string& text) {
  return listing.find(text) != std::string::npos;
}

}  // namespace

TEST_CASE("a compiled convolution pools each image as it goes, and its backward likewise") {
  const PooledLayer layers[] = {
      // oneDNN takes these by image, by share or whole, depending on the threads.
      {.input = {22, 16, 13, 15}, .weight = {16, 16, 3, 3}},
      {.input = {15, 16, 13, 11}, .weight = {32, 16, 3, 3}, .window = 3, .has_relu = false},
      {.input = {42, 16, 7, 7}, .weight = {32, 16, 3, 3}, .wants_input_grad = false},
      {.input = {22, 16, 13, 15}, .weight = {16, 16, 3, 3}, .is_channels_last = true},
      {.input = {22, 16, 13, 15}, .weight = {16, 1, 3, 3}},
      // The plugin's own loops take these, the last in several tiles.
      {.input = {13, 1, 27, 29}, .weight = {7, 1, 3, 3}, .wants_input_grad = false},
      {.input = {13, 2, 27, 29}, .weight = {7, 2, 3, 3}},
      {.input = {3, 1, 61, 63}, .weight = {7, 1, 3, 3}, .wants_input_grad = false},
  };
  for (const int threads : {1, 2}) {
    const rt::testing::Threads scope(threads);
    for (const PooledLayer& layer : layers) {
      const std::string listing = check_pooled_layer(layer);
      INFO(listing);
      CHECK(mentions(listing, "pooled_convolution("));
      CHECK(mentions(listing, "pooled_convolution_backward("));
    }
  }
}

TEST_CASE("a compiled convolution keeps an output that something else needs") {
  const auto both = [](const Tensor& x, const Tensor& weight) {
    const Tensor y = rt::conv2d(x, weight);
    return rt::max_pool2d(y.relu(), 2).sum() + y.sum();
  };
  const auto program =
      rt::testing::check_replayed(both, rt::randn({13, 1, 29, 31}), rt::randn({7, 1, 3, 3}));
  CHECK_FALSE(mentions(to_string(program), "pooled_convolution"));
}

TEST_CASE("a compiled relu masks the gradient of the pooling after it") {
  const auto gradient = [](const Tensor& images, const Tensor& seed, bool overwrites) {
    const Tensor x = images.detach().requires_grad_();
    const Tensor pooled = rt::max_pool2d(x.relu(), 3, {.stride = 2});
    if (overwrites) pooled.sub_(1);
    pooled.backward(seed);
    return std::vector{x.grad(), pooled.detach()};
  };
  for (const rt::DType dtype : {rt::float32, rt::float64, rt::bfloat16}) {
    const Tensor x = (rt::randn({2, 3, 9, 11}) - 1).to(dtype);
    x.view({-1}).narrow(0, 40, 1).fill_(rt::testing::nan);
    const Tensor seed = rt::randn({2, 3, 4, 5}).to(dtype);
    seed.select(3, 1).fill_(rt::testing::inf);
    for (const bool overwrites : {false, true}) {
      const std::string listing =
          to_string(rt::testing::check_replayed(gradient, x, seed, overwrites));
      INFO(listing);
      CHECK_EQ(listing.find("relu.d0") < listing.find("max_pool2d_backward"), !overwrites);
    }
  }
}
