#include <algorithm>
#include <cmath>
#include <span>

#include "dnn.h"
#include "streams.h"

namespace simulator {
namespace {

/// The one description that all of a call's tensors must have.
Array read_alike(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                 std::initializer_list<cudnnTensorDescriptor_t> tensors) {
  if (algorithm == CUDNN_SOFTMAX_FAST || mode != CUDNN_SOFTMAX_MODE_INSTANCE) {
    die("only the accurate and the log softmax of whole instances are simulated");
  }
  Array first = read_tensor(*tensors.begin());
  for (cudnnTensorDescriptor_t tensor : tensors) {
    const Array other = read_tensor(tensor);
    insist(other.type == first.type && other.layout.sizes == first.layout.sizes &&
               other.layout.strides == first.layout.strides,
           bad_parameter);
  }
  return first;
}

template <class T>
void softmax(std::span<T> row, bool log) {
  const double top = std::ranges::max(row);
  double total = 0;
  for (const T x : row) total += std::exp(x - top);
  for (T& x : row) x = log ? x - top - std::log(total) : std::exp(x - top) / total;
}

template <class T>
void softmax_backward(std::span<T> grad, const T* y, bool log) {
  double total = 0;
  for (size_t i = 0; i < grad.size(); ++i) total += log ? grad[i] : grad[i] * y[i];
  for (size_t i = 0; i < grad.size(); ++i) {
    grad[i] = log ? grad[i] - std::exp(y[i]) * total : y[i] * (grad[i] - total);
  }
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t x_tensor, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t y_tensor, void* y) {
  return cudnn_call(handle, [&] {
    const Array array = read_alike(algorithm, mode, {x_tensor, y_tensor});
    check_arguments(array.type, alpha, beta, {x, y});
    with_type(array.type, [&]<class T>(T /*element*/) {
      enqueue(handle->stream, [=, access = Access{"cudnnSoftmaxForward"}] {
        auto values = access.read<T>(x, array.layout);
        const size_t length = array.layout.count(1);
        for (size_t first = 0; first < values.size(); first += length) {
          softmax(std::span(&values[first], length), algorithm == CUDNN_SOFTMAX_LOG);
        }
        access.write<T>(y, array.layout, values);
      });
    });
  });
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void* alpha,
                                   cudnnTensorDescriptor_t y_tensor, const void* y,
                                   cudnnTensorDescriptor_t dy_tensor, const void* dy,
                                   const void* beta, cudnnTensorDescriptor_t dx_tensor, void* dx) {
  return cudnn_call(handle, [&] {
    const Array array = read_alike(algorithm, mode, {y_tensor, dy_tensor, dx_tensor});
    check_arguments(array.type, alpha, beta, {y, dy, dx});
    with_type(array.type, [&]<class T>(T /*element*/) {
      enqueue(handle->stream, [=, access = Access{"cudnnSoftmaxBackward"}] {
        const auto results = access.read<T>(y, array.layout);
        auto grads = access.read<T>(dy, array.layout);
        const size_t length = array.layout.count(1);
        for (size_t first = 0; first < grads.size(); first += length) {
          softmax_backward(std::span(&grads[first], length), &results[first],
                           algorithm == CUDNN_SOFTMAX_LOG);
        }
        access.write<T>(dx, array.layout, grads);
      });
    });
  });
}
