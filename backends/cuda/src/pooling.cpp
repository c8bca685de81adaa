// Own kernels, since cuDNN's pooling has no dilation, no adaptive windows and gives no positions.

#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/averaging.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/indexing.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

int64_t plane_size(const Tensor& planes) { return planes.size(-2) * planes.size(-1); }

Tensor empty_contiguous(const Tensor& x) {
  return detail::make_empty(x.shape(), x.dtype(), x.device());
}

void max_pool2d(const Tensor& result, const Tensor& positions, const Tensor& input,
                kernels::Window rows, kernels::Window columns) {
  if (!input.is_contiguous() || !result.is_contiguous()) {
    const Tensor values = empty_contiguous(result);
    const Tensor found = empty_contiguous(positions);
    max_pool2d(values, found, kernels::direct::contiguous(input), rows, columns);
    kernels::direct::copy(result, values);
    kernels::direct::copy(positions, found);
    return;
  }
  const auto axis = [&](int64_t dim, kernels::Window window) -> pooling::Axis {
    return {input.size(dim), result.size(dim), window.size,
            window.stride,   window.padding,   window.dilation};
  };
  launch_over(OnDevice(input), {"pooling.h", "MaxPool", input.dtype()}, result.numel(),
              gpu::PoolArguments{result.data_ptr(), positions.data_ptr<int32_t>(), input.data_ptr(),
                                 result.numel(), axis(-2, rows), axis(-1, columns)});
}

/// Adds each of `grad` at its position in the plane, as `put` does it: without atomics.
void add_in_order(const Tensor& input_grad, const Tensor& grad, const Tensor& positions) {
  const Shape shape = {grad.numel() / plane_size(grad), plane_size(grad)};
  // `put` expects the flag for a bad index in the int64 just before the offsets.
  const Tensor after_flag =
      kernels::direct::fill(detail::make_empty(1 + grad.numel(), int64, grad.device()), 0);
  const Tensor offsets = kernels::direct::copy(detail::alias(after_flag, shape, {shape[1], 1}, 1),
                                               kernels::direct::view(positions, shape));
  const Tensor planes =
      detail::alias(input_grad, shape, {plane_size(input_grad), 0}, input_grad.storage_offset());
  const Tensor values = kernels::direct::view(grad, shape);
  kernels::put.on(grad)(Plan(shape, InputList(planes, values, offsets)), ScatterReduce::add);
}

void max_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Tensor& positions,
                         kernels::Window rows, kernels::Window columns) {
  if (!input_grad.is_contiguous() || !grad.is_contiguous()) {
    const Tensor planes = empty_contiguous(input_grad);
    max_pool2d_backward(planes, kernels::direct::contiguous(grad),
                        kernels::direct::contiguous(positions), rows, columns);
    kernels::direct::copy(input_grad, planes);
    return;
  }
  kernels::direct::fill(input_grad, 0);
  if (cuda::is_deterministic()) return add_in_order(input_grad, grad, positions);
  launch_over(OnDevice(grad), {"pooling.h", "MaxPoolBackward", grad.dtype()}, grad.numel(),
              gpu::MaxPoolBackwardArguments{input_grad.data_ptr(), grad.data_ptr(),
                                            positions.data_ptr<int32_t>(), grad.numel(),
                                            plane_size(input_grad), plane_size(grad)});
}

void average(const Tensor& written, const Tensor& read, const kernels::Averaging& config,
             bool backward) {
  const Tensor& input = backward ? written : read;
  const Tensor& output = backward ? read : written;
  const auto axis = [&](int64_t dim, kernels::Window window) -> pooling::Axis {
    return {input.size(dim), output.size(dim), window.size,
            window.stride,   window.padding,   window.dilation};
  };
  launch_over(OnDevice(read),
              {"average_pooling.h", backward ? "AvgPoolBackward" : "AvgPool", read.dtype()},
              written.numel(),
              gpu::AvgPoolArguments{written.data_ptr(), read.data_ptr(), written.numel(),
                                    written.size(3), axis(1, config.rows), axis(2, config.columns),
                                    config.divisor, config.counts_padding});
}

void avg_pool2d(const Tensor& result, const Tensor& input, const kernels::Averaging& config) {
  average(result, input, config, false);
}

void avg_pool2d_backward(const Tensor& input_grad, const Tensor& grad,
                         const kernels::Averaging& config) {
  average(input_grad, grad, config, true);
}

}  // namespace

void install_pooling() {
  kernels::max_pool2d.set(DeviceType::cuda, max_pool2d);
  kernels::max_pool2d_backward.set(DeviceType::cuda, max_pool2d_backward);
  kernels::avg_pool2d.set(DeviceType::cuda, avg_pool2d);
  kernels::avg_pool2d_backward.set(DeviceType::cuda, avg_pool2d_backward);
}

}  // namespace retape::cuda_backend
