#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "retape/core/memory.h"
#include "retape/kernels/products.h"

namespace retape::cpu_backend {

/// A stack of matrices, with strides in elements.
struct Matrices {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t stack_stride = 0;
};

/// For each of `count` matrices: result (rows, columns) = a (rows, depth) @ b (depth, columns) +
/// bias. The result is contiguous, and so is the bias unless it is null.
struct Product {
  DType dtype;
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices b;
  const void* bias;
  void* result;

  // Only compiled functions give these.
  std::span<std::byte> scratch = {};  ///< for the thread that takes the first share
  const void* addend = nullptr;       ///< for multiply_in_blocks, laid out as the result
  bool b_is_packed = false;           ///< for multiply_in_blocks

  double multiplications() const {
    return static_cast<double>(count * rows * columns) * static_cast<double>(depth);
  }
};

/// Uninitialised memory for one thread's share of a product.
template <class T>
class ShareScratch {
 public:
  ShareScratch(const Product& product, bool is_first_share, size_t count) {
    if (count == 0) return;
    const bool is_given = is_first_share && count * sizeof(T) <= product.scratch.size();
    data_ = is_given ? reinterpret_cast<T*>(product.scratch.data()) : own_.emplace(count).data();
  }

  T* data() const { return data_; }

 private:
  std::optional<detail::Scratch<T>> own_;
  T* data_ = nullptr;
};

/// A larger product is left to oneDNN's own threading, which divides it better among many cores.
inline constexpr double max_multiplications_by_share = 0x1p27;

void gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias);

using Multiplier = void (*)(const Product& product);

/// The way in which `gemm` multiplies, if that copies no operand and calls no library on any number
/// of threads. It reads no address, and may change the strides to the ones which that way needs.
Multiplier own_multiplier(Product& product);

/// Whether it is a stack of tiny float32 or float64 matrices.
bool suits_lanes(const Product& product);

/// For any strides, if the product suits lanes.
void multiply_along_stack(const Product& product);

// The other ways to multiply. All but the last need each operand stored by rows or by columns: one
// stride is 1, and the other is no less than the length of a line.

/// For float32 and float64, where the result has one row or one column.
void multiply_with_vector(const Product& product);
/// The bytes of scratch with which it allocates nothing on one thread.
int64_t vector_scratch_bytes(const Product& product);

/// For float32 and float64.
void multiply_in_blocks(const Product& product);

/// Returns false if oneDNN has no fast code for the product.
bool multiply_with_onednn(const Product& product);

/// For float32, float64 and the complex dtypes.
void multiply_with_blas(const Product& product);

/// For any strides, and any dtype but bool and the 16-bit floats. Integers wrap.
void multiply_with_loops(const Product& product);

}  // namespace retape::cpu_backend
