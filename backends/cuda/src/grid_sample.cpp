// Own kernels, since cuDNN's sampler is bilinear only, pads with zeros and aligns the corners.

#include "retape/kernels/grid_sample.h"

#include "launch.h"

namespace retape::cuda_backend {
namespace {

void run_sampling(sampling::Pass pass, const Tensor& image, const sampling::Operands& operands) {
  launch_over(
      OnDevice(image),
      {"grid_sample.h", "GridSample", image.dtype(), operands.dims, operands.how.mode, pass},
      operands.batch * operands.points, operands);
}

void grid_sample(const Tensor& result, const Tensor& input, const Tensor& grid,
                 const sampling::Settings& how) {
  run_sampling(sampling::Pass::read, input,
               kernels::sampling_operands(input, result, grid, {}, how));
}

void grid_sample_backward(const Tensor& input_grad, const Tensor& grid_grad, const Tensor& grad,
                          const Tensor& input, const Tensor& grid, const sampling::Settings& how) {
  if (input_grad.defined()) {
    run_sampling(sampling::Pass::spread, input_grad,
                 kernels::sampling_operands(input_grad, grad, grid, {}, how));
  }
  if (grid_grad.defined()) {
    run_sampling(sampling::Pass::differentiate, input,
                 kernels::sampling_operands(input, grad, grid, grid_grad, how));
  }
}

}  // namespace

void install_grid_sample() {
  kernels::grid_sample.set(DeviceType::cuda, grid_sample);
  kernels::grid_sample_backward.set(DeviceType::cuda, grid_sample_backward);
}

}  // namespace retape::cuda_backend
