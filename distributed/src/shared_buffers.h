#pragma once

#include <cstdint>
#include <vector>

#include "retape/core/tensor.h"

namespace retape::detail {

/// Keeps a module's buffers as rank 0 has them, so that all ranks test the model that is saved.
class SharedBuffers {
 public:
  explicit SharedBuffers(std::vector<Tensor> buffers);

  /// Sends those that any rank has written since the last call; at first, all. Every rank calls it.
  void share();

 private:
  std::vector<Tensor> buffers_;
  std::vector<uint64_t> versions_;
};

}  // namespace retape::detail
