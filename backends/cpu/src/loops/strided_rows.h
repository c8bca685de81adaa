#pragma once

#include <cstdint>

namespace retape::cpu_backend {

/// A matrix whose rows are contiguous.
template <class T>
struct StridedRows {
  T* first;
  int64_t stride;
};

}  // namespace retape::cpu_backend
