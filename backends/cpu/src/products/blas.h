#pragma once

#include <cstdint>
#include <limits>

#include "gemm.h"

namespace retape::cpu_backend::blas {

/// BLAS takes sizes and strides as 32-bit integers.
inline constexpr int64_t largest_size = std::numeric_limits<int32_t>::max();

template <class T>
struct Result {
  T* data;
  int64_t row_stride;
  bool accumulate;  ///< adds to what is there
};

/// Loads OpenBLAS. Call it before starting a parallel region. A worker thread that loaded it would
/// need the loader's lock, which the calling thread holds if it is inside a shared library's
/// constructor.
void load();

/// result (rows, columns) = a (rows, depth) @ b (depth, columns), for float, double and their
/// complex pairs, on all threads if it is large enough. Throws DeviceError if OpenBLAS is missing.
template <class T>
void multiply(int64_t rows, int64_t columns, int64_t depth, const Matrices& a, const Matrices& b,
              Result<T> result);

}  // namespace retape::cpu_backend::blas
