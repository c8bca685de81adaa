#pragma once

#include "library.h"

#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

#define REAL(name) SIMULATOR_REAL(CUDNN_LIBRARY, name)

struct cudnnContext {
  int card;
  cudaStream_t stream;
};

namespace simulator {

inline constexpr cudnnStatus_t bad_parameter = CUDNN_STATUS_BAD_PARAM;
inline constexpr cudnnStatus_t not_supported = CUDNN_STATUS_NOT_SUPPORTED;

template <class Body>
cudnnStatus_t cudnn_call(cudnnHandle_t handle, const Body& body) {
  return library_call<CUDNN_STATUS_EXECUTION_FAILED_CUDART>([&] {
    insist(handle != nullptr, bad_parameter);
    if (handle->card != current_card()) die("a cuDNN handle was used on another card");
    body();
  });
}

struct Array {
  cudnnDataType_t type;
  Layout layout;
};

/// Refuses all but four or five dims, with the strides of one of the two packed formats.
Array read_tensor(cudnnTensorDescriptor_t tensor);

Layout packed(const std::vector<int64_t>& sizes, cudnnTensorFormat_t format);

/// Aborts unless alpha is 1 and beta is 0 in the type that goes with the data's, and the addresses
/// are aligned to 16 bytes.
void check_arguments(cudnnDataType_t type, const void* alpha, const void* beta,
                     std::initializer_list<const void*> addresses);

/// Calls `body` with a value of the element type.
template <class Body>
void with_type(cudnnDataType_t type, const Body& body) {
  switch (type) {
    case CUDNN_DATA_HALF: return body(retape::Half{});
    case CUDNN_DATA_BFLOAT16: return body(retape::BFloat16{});
    case CUDNN_DATA_FLOAT: return body(float{});
    case CUDNN_DATA_DOUBLE: return body(double{});
    default: throw cudnnStatus_t{not_supported};
  }
}

}  // namespace simulator
