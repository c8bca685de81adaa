#include <algorithm>
#include <cstring>

#include "gemm.h"
#include "isa.h"
#include "retape/core/threads.h"

// A product with one row or one column reads each element of its matrix once, so the copy into
// blocks that oneDNN begins with would cost more than the product.

namespace retape::cpu_backend {
namespace {

constexpr int64_t vector_work_per_thread = int64_t{1} << 15;

/// Threads take the results in whole cache lines.
constexpr int64_t results_in_block = 16;

/// Either orientation as: result[i] = the sum over k of matrix[i][k] * vector[k].
struct Operands {
  int64_t results;
  Matrices matrix;
  Matrices vector;  ///< one row
};

Matrices transposed(const Matrices& x) {
  return {x.data, x.column_stride, x.row_stride, x.stack_stride};
}

Operands operands_of(const Product& product) {
  if (product.rows == 1) return {product.columns, transposed(product.b), product.a};
  return {product.rows, product.a, transposed(product.b)};
}

/// Writes the results from `first` up to `last` for one matrix of the stack.
template <class T>
void multiply_part(const Product& product, int64_t index, int64_t first, int64_t last,
                   bool is_first_share) {
  const auto [results, matrix, vector] = operands_of(product);
  const int64_t depth = product.depth;
  const int64_t count = last - first;

  T* out = static_cast<T*>(product.result) + index * results + first;
  const auto* bias = static_cast<const T*>(product.bias);
  if (bias && product.rows == 1) {
    std::copy_n(bias + first, count, out);
  } else if (bias) {
    std::fill_n(out, count, *bias);
  } else {
    std::memset(out, 0, count * sizeof(T));
  }

  const T* factors = static_cast<const T*>(vector.data) + index * vector.stack_stride;
  const ShareScratch<T> gathered(product, is_first_share, vector.column_stride == 1 ? 0 : depth);
  if (vector.column_stride != 1) {
    for (int64_t k = 0; k < depth; ++k) gathered.data()[k] = factors[k * vector.column_stride];
    factors = gathered.data();
  }

  const T* start =
      static_cast<const T*>(matrix.data) + index * matrix.stack_stride + first * matrix.row_stride;
  if (matrix.row_stride == 1 && (results > 1 || matrix.column_stride != 1)) {
    float_loops<T>().add_multiples(out, {start, matrix.column_stride, depth, count}, factors);
  } else {
    float_loops<T>().add_dots(out, {start, matrix.row_stride, count, depth}, factors);
  }
}

}  // namespace

int64_t vector_scratch_bytes(const Product& product) {
  const bool gathers = operands_of(product).vector.column_stride != 1;
  return gathers ? product.depth * element_size(product.dtype) : 0;
}

void multiply_with_vector(const Product& product) {
  const int64_t results = product.rows * product.columns;
  // A small product would notice the divisions below.
  if (product.count == 1 && results * product.depth < 2 * vector_work_per_thread) {
    return switch_float(product.dtype,
                        [&]<class T>() { multiply_part<T>(product, 0, 0, results, true); });
  }
  const int64_t blocks = (results + results_in_block - 1) / results_in_block;
  const int64_t per_block = std::min(results, results_in_block) * product.depth;
  const auto multiply_blocks = [&](int64_t block, int64_t end) {
    const bool is_first_share = block == 0;
    while (block < end) {
      const int64_t first = block % blocks;
      const int64_t last = std::min(blocks, first + end - block);
      switch_float(product.dtype, [&]<class T>() {
        multiply_part<T>(product, block / blocks, first * results_in_block,
                         std::min(last * results_in_block, results), is_first_share);
      });
      block += last - first;
    }
  };
  parallel_for(product.count * blocks, vector_work_per_thread / per_block + 1, multiply_blocks);
}

}  // namespace retape::cpu_backend
