#include <algorithm>
#include <type_traits>

#include "gemm.h"
#include "retape/core/dtype_switch.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t multiplications_per_thread = int64_t{1} << 15;

template <class T>
T multiply_add(T a, T b, T sum) {
  if constexpr (std::is_integral_v<T>) {
    // Unsigned, and too wide to be promoted to int, so that overflow wraps.
    using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b) +
                          static_cast<Wrapping>(sum));
  } else {
    return a * b + sum;
  }
}

template <class T>
void multiply_row(const Product& product, int64_t index, int64_t row) {
  const int64_t columns = product.columns;
  const Matrices& a = product.a;
  const Matrices& b = product.b;
  const T* left = static_cast<const T*>(a.data) + index * a.stack_stride + row * a.row_stride;
  const T* right = static_cast<const T*>(b.data) + index * b.stack_stride;
  const auto* bias = static_cast<const T*>(product.bias);
  T* result = static_cast<T*>(product.result) + (index * product.rows + row) * columns;

  // The innermost loop follows b's memory.
  if (b.column_stride == 1 && columns >= 4) {
    for (int64_t j = 0; j < columns; ++j) result[j] = bias ? bias[j] : T(0);
    for (int64_t k = 0; k < product.depth; ++k) {
      const T factor = left[k * a.column_stride];
      const T* line = right + k * b.row_stride;
#pragma omp simd
      for (int64_t j = 0; j < columns; ++j) result[j] = multiply_add(factor, line[j], result[j]);
    }
  } else {
    for (int64_t j = 0; j < columns; ++j) {
      const T* line = right + j * b.column_stride;
      T sum = bias ? bias[j] : T(0);
      for (int64_t k = 0; k < product.depth; ++k) {
        sum = multiply_add(left[k * a.column_stride], line[k * b.row_stride], sum);
      }
      result[j] = sum;
    }
  }
}

}  // namespace

void multiply_with_loops(const Product& product) {
  switch_dtype(product.dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, bool> || detail::HalfFloat<T>) {
      detail::fail<DTypeError>("gemm: no kernel for {} on cpu", product.dtype);
    } else {
      const int64_t per_row = std::max<int64_t>(product.columns * product.depth, 1);
      parallel_for(product.count * product.rows, multiplications_per_thread / per_row + 1,
                   [&](int64_t first, int64_t last) {
                     for (int64_t row = first; row < last; ++row) {
                       multiply_row<T>(product, row / product.rows, row % product.rows);
                     }
                   });
    }
  });
}

}  // namespace retape::cpu_backend
