// Own kernels, since cuDNN's pooling has no dilation, no adaptive windows and gives no positions.

#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/averaging.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

int64_t plane_size(const Tensor& planes) { return planes.size(-2) * planes.size(-1); }

Tensor contiguous_room(const Tensor& x) {
  return detail::make_empty(x.shape(), x.dtype(), x.device());
}

void max_pool2d(const Tensor& result, const Tensor& positions, const Tensor& input,
                kernels::Window rows, kernels::Window columns) {
  if (!input.is_contiguous() || !result.is_contiguous()) {
    const Tensor values = contiguous_room(result);
    const Tensor found = contiguous_room(positions);
    max_pool2d(values, found, input.contiguous(), rows, columns);
    result.copy_(values);
    positions.copy_(found);
    return;
  }
  const auto axis = [&](int64_t dim, kernels::Window window) -> gpu::PoolAxis {
    return {input.size(dim), result.size(dim), window.size,
            window.stride,   window.padding,   window.dilation};
  };
  launch_over(OnDevice(input), {"pooling.h", "MaxPool", input.dtype()}, result.numel(),
              gpu::PoolArguments{result.data_ptr(), positions.data_ptr<int32_t>(), input.data_ptr(),
                                 result.numel(), axis(-2, rows), axis(-1, columns)});
}

void max_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Tensor& positions,
                         kernels::Window rows, kernels::Window columns) {
  if (!input_grad.is_contiguous() || !grad.is_contiguous()) {
    const Tensor planes = contiguous_room(input_grad);
    max_pool2d_backward(planes, grad.contiguous(), positions.contiguous(), rows, columns);
    input_grad.copy_(planes);
    return;
  }
  input_grad.zero_();
  if (cuda::is_deterministic()) {
    input_grad.flatten(-2).scatter_add_(-1, positions.flatten(-2), grad.flatten(-2));
    return;
  }
  launch_over(
      OnDevice(grad), {"pooling.h", "Unpool", grad.dtype()}, grad.numel(),
      gpu::UnpoolArguments{input_grad.data_ptr(), grad.data_ptr(), positions.data_ptr<int32_t>(),
                           grad.numel(), plane_size(input_grad), plane_size(grad)});
}

void average(const Tensor& written, const Tensor& read, const kernels::Averaging& how,
             bool backward) {
  const Tensor& input = backward ? written : read;
  const Tensor& output = backward ? read : written;
  const auto axis = [&](int64_t dim, kernels::Window window) -> gpu::PoolAxis {
    return {input.size(dim), output.size(dim), window.size,
            window.stride,   window.padding,   window.dilation};
  };
  launch_over(OnDevice(read), {"averaging.h", backward ? "Spread" : "Average", read.dtype()},
              written.numel(),
              gpu::AverageArguments{written.data_ptr(), read.data_ptr(), written.numel(),
                                    written.size(3), axis(1, how.rows), axis(2, how.columns),
                                    how.divisor, how.counts_padding});
}

void avg_pool2d(const Tensor& result, const Tensor& input, const kernels::Averaging& how) {
  average(result, input, how, false);
}

void avg_pool2d_backward(const Tensor& input_grad, const Tensor& grad,
                         const kernels::Averaging& how) {
  average(input_grad, grad, how, true);
}

}  // namespace

void install_pooling() {
  kernels::max_pool2d.set(DeviceType::cuda, max_pool2d);
  kernels::max_pool2d_backward.set(DeviceType::cuda, max_pool2d_backward);
  kernels::avg_pool2d.set(DeviceType::cuda, avg_pool2d);
  kernels::avg_pool2d_backward.set(DeviceType::cuda, avg_pool2d_backward);
}

}  // namespace retape::cuda_backend
