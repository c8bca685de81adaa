#include "dnn.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

const char* op_name(bool log) { return log ? "log_softmax" : "softmax"; }

cudnnSoftmaxAlgorithm_t algorithm(bool log) {
  return log ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
}

/// Calls `run(handle, descriptor, result, operands...)` on as many rows at a time as cuDNN can
/// count.
template <class Run, class... Operands>
void for_rows(bool log, const Run& run, const Tensor& result, const Operands&... operands) {
  const char* const op = op_name(log);
  const int64_t length = result.shape().back();
  const int64_t rows = result.numel() / length;
  RETAPE_CHECK(length <= largest_library_size, ShapeError,
               "{}: on cuda the dim has at most {} elements, got {}", op, largest_library_size,
               length);
  if (const int64_t max_rows = largest_library_size / length; rows > max_rows) {
    for (int64_t first = 0; first < rows; first += max_rows) {
      const auto part = [&](const Tensor& x) {
        return kernels::direct::narrow(kernels::direct::view(x, {rows, length}), 0, first,
                                       max_rows);
      };
      for_rows(log, run, part(result), part(operands)...);
    }
    return;
  }

  const DType dtype = result.dtype();
  const OnDevice on(result);
  const dnn::TensorDescriptor descriptor = dnn::describe({rows, length, 1, 1}, dtype, false, op);
  const Tensor written = dnn::to_write(result, dtype);
  dnn::check(run(dnn::handle(on, op), descriptor.get(), written.data_ptr(),
                 dnn::to_read(operands, dtype).data_ptr()...),
             op);
  dnn::write_back(result, written);
}

void softmax(const Tensor& result, const Tensor& rows, bool log) {
  const DType dtype = result.dtype();
  const auto run = [&](cudnnHandle_t handle, cudnnTensorDescriptor_t shape, void* y, void* x) {
    return cudnnSoftmaxForward(handle, algorithm(log), CUDNN_SOFTMAX_MODE_INSTANCE,
                               factor(true, dtype), shape, x, factor(false, dtype), shape, y);
  };
  for_rows(log, run, result, rows);
}

void softmax_backward(const Tensor& rows_grad, const Tensor& grad, const Tensor& result, bool log) {
  const DType dtype = result.dtype();
  const auto run = [&](cudnnHandle_t handle, cudnnTensorDescriptor_t shape, void* dx, void* dy,
                       void* y) {
    return cudnnSoftmaxBackward(handle, algorithm(log), CUDNN_SOFTMAX_MODE_INSTANCE,
                                factor(true, dtype), shape, y, shape, dy, factor(false, dtype),
                                shape, dx);
  };
  for_rows(log, run, rows_grad, grad, result);
}

}  // namespace

void install_softmax() {
  kernels::softmax.set(DeviceType::cuda, softmax);
  kernels::softmax_backward.set(DeviceType::cuda, softmax_backward);
}

}  // namespace retape::cuda_backend
