#include "dnn.h"

#include <climits>

namespace simulator {

Layout packed(const std::vector<int64_t>& sizes, cudnnTensorFormat_t format) {
  Layout layout{sizes, std::vector<int64_t>(sizes.size())};
  int64_t stride = 1;
  const auto comes_next = [&](size_t dim) {
    layout.strides[dim] = stride;
    stride *= sizes[dim];
  };
  if (format == CUDNN_TENSOR_NHWC) comes_next(1);
  for (size_t dim = sizes.size() - 1; dim > 1; --dim) comes_next(dim);
  if (format != CUDNN_TENSOR_NHWC) comes_next(1);
  comes_next(0);
  return layout;
}

Array read_tensor(cudnnTensorDescriptor_t tensor) {
  Array array{};
  int rank = 0;
  int sizes[CUDNN_DIM_MAX];
  int strides[CUDNN_DIM_MAX];
  insist(REAL(cudnnGetTensorNdDescriptor)(tensor, CUDNN_DIM_MAX, &array.type, &rank, sizes,
                                          strides) == CUDNN_STATUS_SUCCESS,
         bad_parameter);
  insist(rank == 4 || rank == 5, bad_parameter);
  Layout& layout = array.layout = {{sizes, sizes + rank}, {strides, strides + rank}};
  insist(layout.count() <= INT_MAX, not_supported);
  insist(layout.strides == packed(layout.sizes, CUDNN_TENSOR_NCHW).strides ||
             layout.strides == packed(layout.sizes, CUDNN_TENSOR_NHWC).strides,
         not_supported);
  return array;
}

void check_arguments(cudnnDataType_t type, const void* alpha, const void* beta,
                     std::initializer_list<const void*> addresses) {
  const auto value = [&](const void* factor) {
    return type == CUDNN_DATA_DOUBLE ? *static_cast<const double*>(factor)
                                     : *static_cast<const float*>(factor);
  };
  if (value(alpha) != 1 || value(beta) != 0) {
    die("cuDNN reads alpha as %g and beta as %g", value(alpha), value(beta));
  }
  for (const void* address : addresses) {
    if (!is_aligned(address, 16)) die("cuDNN was given the misaligned address %p", address);
  }
}

}  // namespace simulator

using namespace simulator;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return library_call<CUDNN_STATUS_NOT_INITIALIZED>(
      [&] { *handle = new cudnnContext{current_card(), nullptr}; });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return cudnn_call(handle, [&] { delete handle; });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return cudnn_call(handle, [&] { handle->stream = stream; });
}
