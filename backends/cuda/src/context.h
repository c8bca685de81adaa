#pragma once

#include <cuda_runtime_api.h>

#include "retape/core/cuda.h"

namespace retape::cuda_backend {

/// Throws DeviceError with CUDA's reason unless `status` is success. `doing` opens the message.
void check(cudaError_t status, const char* doing);

/// Makes a card current for CUDA's own calls, and puts the program's back at the end of the scope.
class OnDevice {
 public:
  explicit OnDevice(int device);
  explicit OnDevice(const Tensor& tensor) : OnDevice(tensor.device().index()) {}
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

  int device() const { return device_; }

  /// Where this thread's work for the card goes.
  cudaStream_t stream() const;

 private:
  int device_;
  int previous_ = 0;
};

struct Card {
  int capability;  ///< 90 for sm_90
  int multiprocessors;
};

int card_count();
const Card& card(int device);

/// Throws if this thread is recording a graph, which `what` cannot be part of.
void check_not_capturing(const char* what);

}  // namespace retape::cuda_backend
