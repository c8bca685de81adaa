#include "dnn.h"
#include "norm.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::NormStatistics;
using kernels::NormTensors;

constexpr const char* batch_norm_op = "batch_norm";
constexpr cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL;

/// The descriptors, dtype and layout in which one call's tensors are passed to cuDNN.
class Call {
 public:
  explicit Call(const Tensor& input)
      : on_(input),
        device_(input.device()),
        channels_(input.size(1)),
        // cuDNN's batch norm has no bfloat16.
        dtype_(input.dtype() == bfloat16 ? float32 : input.dtype()),
        channels_last_(!input.is_contiguous() || input.size(0) > largest_library_batch) {
    RETAPE_CHECK(input.numel() <= largest_library_size, ShapeError,
                 "batch_norm: on cuda the input has at most {} elements, got shape {}",
                 largest_library_size, input.shape());
    // cuDNN limits the batch size. A larger batch is made channels last, and can then be described
    // as one tall image.
    const int64_t samples = input.size(0) > largest_library_batch ? 1 : input.size(0);
    data = dnn::describe({samples, channels_, input.numel() / samples / channels_, 1}, dtype_,
                         channels_last_, batch_norm_op);
    parameters = dnn::describe({1, channels_, 1, 1}, detail::widened(dtype_), false, batch_norm_op);
  }

  cudnnHandle_t handle() const { return dnn::handle(on_, batch_norm_op); }
  const void* one() const { return factor(true, dtype_); }
  const void* zero() const { return factor(false, dtype_); }

  Tensor to_read(const Tensor& x) const { return dnn::to_read(x, dtype_, channels_last_); }
  Tensor to_write(const Tensor& x) const { return dnn::to_write(x, dtype_, channels_last_); }

  /// Returns `x` if it is defined, and otherwise an uninitialised tensor with an element for each
  /// channel.
  Tensor or_empty(const Tensor& x) const {
    return x.defined() ? x : detail::make_empty(channels_, detail::widened(dtype_), device_);
  }
  Tensor or_filled(const Tensor& x, int value) const {
    return x.defined() ? dnn::to_read(x, x.dtype()) : kernels::direct::fill(or_empty(x), value);
  }

  dnn::TensorDescriptor data;
  dnn::TensorDescriptor parameters;

 private:
  OnDevice on_;
  Device device_;
  int64_t channels_;
  DType dtype_;
  bool channels_last_;
};

void batch_norm(const NormTensors& tensors, const NormStatistics& statistics) {
  const Call call(tensors.input);
  const Tensor x = call.to_read(tensors.input);
  const Tensor y = call.to_write(tensors.output);
  const Tensor weight = call.or_filled(tensors.weight, 1);
  const Tensor bias = call.or_filled(tensors.bias, 0);
  if (statistics.given) {
    const Tensor variance = call.or_filled(statistics.variance, 1);
    dnn::check(
        cudnnBatchNormalizationForwardInference(
            call.handle(), mode, call.one(), call.zero(), call.data.get(), x.data_ptr(),
            call.data.get(), y.data_ptr(), call.parameters.get(), weight.data_ptr(),
            bias.data_ptr(), statistics.mean.data_ptr(), variance.data_ptr(), statistics.eps),
        batch_norm_op);
  } else {
    // cuDNN returns the variance only as a running average. With a momentum of 1 that is the
    // batch's variance, provided that the buffer does not start as NaN.
    const Tensor running_mean = call.or_filled({}, 0);
    const Tensor variance = kernels::direct::fill(call.or_empty(statistics.variance), 0);
    dnn::check(cudnnBatchNormalizationForwardTraining(
                   call.handle(), mode, call.one(), call.zero(), call.data.get(), x.data_ptr(),
                   call.data.get(), y.data_ptr(), call.parameters.get(), weight.data_ptr(),
                   bias.data_ptr(), 1, running_mean.data_ptr(), variance.data_ptr(), statistics.eps,
                   statistics.mean.data_ptr(), statistics.inverse_std.data_ptr()),
               batch_norm_op);
  }
  dnn::write_back(tensors.output, y);
}

void batch_norm_backward(const NormTensors& grads, const Tensor& input, const Tensor& given_weight,
                         const NormStatistics& statistics) {
  if (statistics.given) {
    return backward_with_given_statistics(grads, input, given_weight, statistics);
  }
  const Call call(input);
  const Tensor x = call.to_read(input);
  const Tensor dy = call.to_read(grads.output);
  const Tensor dx =
      grads.input.defined() ? call.to_write(grads.input) : detail::make_like(x, x.dtype());
  const Tensor weight = call.or_filled(given_weight, 1);
  const Tensor weight_grad = call.or_empty(grads.weight);
  const Tensor bias_grad = call.or_empty(grads.bias);
  dnn::check(
      cudnnBatchNormalizationBackward(
          call.handle(), mode, call.one(), call.zero(), call.one(), call.zero(), call.data.get(),
          x.data_ptr(), call.data.get(), dy.data_ptr(), call.data.get(), dx.data_ptr(),
          call.parameters.get(), weight.data_ptr(), weight_grad.data_ptr(), bias_grad.data_ptr(),
          statistics.eps, statistics.mean.data_ptr(), statistics.inverse_std.data_ptr()),
      batch_norm_op);
  if (grads.input.defined()) dnn::write_back(grads.input, dx);
}

}  // namespace

void install_batch_norm() {
  kernels::batch_norm.set(DeviceType::cuda, batch_norm);
  kernels::batch_norm_backward.set(DeviceType::cuda, batch_norm_backward);
}

}  // namespace retape::cuda_backend
