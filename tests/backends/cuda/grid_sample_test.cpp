#include "backends/cuda/on_both.h"

namespace retape::testing {
namespace {

/// The result and both gradients, as one row.
Tensor sampled_with_gradients(const Tensor& input, const Tensor& points,
                              const GridSampleOptions& options) {
  const Tensor x = input.detach().requires_grad_();
  const Tensor grid = points.detach().requires_grad_();
  const Tensor result = grid_sample(x, grid, options);
  const auto grads = autograd::grad({result.square().sum()}, {x, grid});
  return cat({result.flatten(), grads[0].flatten(), grads[1].flatten()}).detach();
}

}  // namespace

TEST_CASE("grid_sample and its gradients match the CPU in every mode") {
  const Tensor images = randn({2, 3, 5, 4}, {.dtype = float64});
  const Tensor grid = randn({2, 9, 17, 2}, images.options());
  const Tensor volumes = randn({2, 2, 3, 1, 4}, images.options());
  const Tensor deep_grid = randn({2, 2, 3, 5, 3}, images.options());
  using enum GridSampleMode;
  using enum GridSamplePadding;
  for (const GridSampleMode mode : {bilinear, nearest, bicubic}) {
    for (const GridSamplePadding padding : {zeros, border, reflection}) {
      const GridSampleOptions options{mode, padding, padding == border};
      CHECK_ON_BOTH((images, grid), sampled_with_gradients(a.mT(), b, options));
      if (mode == bicubic) continue;
      CHECK_ON_BOTH((volumes, deep_grid), sampled_with_gradients(a, b, options));
    }
  }
  cuda::set_deterministic(true);
  CHECK_ON_BOTH((images, grid), sampled_with_gradients(a, b, {}));
  cuda::set_deterministic(false);
}

}  // namespace retape::testing
