#include "gemm.h"

#include <algorithm>

#include "blas.h"
#include "isa.h"
#include "onednn.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"
#include "retape/kernels/direct.h"

// Chooses between oneDNN, OpenBLAS and the plugin's own loops, and brings the operands into a
// layout that the choice accepts.

namespace retape::cpu_backend {
namespace {

/// Up to this size, plain loops finish in less time than a library call's overhead.
constexpr double max_multiplications_in_loops = 256;

Matrices as_stored(const Tensor& x) {
  const Strides& strides = x.stride();
  const int64_t rank = strides.size();
  return {.data = x.data_ptr(),
          .row_stride = strides[rank - 2],
          .column_stride = strides[rank - 1],
          .stack_stride = rank == 3 ? strides[0] : 0};
}

/// An operand stored by rows or by columns, which is copied only if it is neither.
class LibraryOperand {
 public:
  explicit LibraryOperand(const Tensor& x) : matrices_(as_stored(x)) {
    const int64_t rows = x.shape()[x.dim() - 2];
    const int64_t columns = x.shape().back();
    // A dim with one entry may have any stride, but the libraries insist on the natural one.
    const int64_t row_stride = rows == 1 ? columns : matrices_.row_stride;
    const int64_t column_stride = columns == 1 ? rows : matrices_.column_stride;
    const auto holds_line = [](int64_t stride, int64_t length) {
      return stride >= length && stride <= blas::largest_size;
    };
    if ((columns == 1 || column_stride == 1) && holds_line(row_stride, columns)) {
      matrices_.row_stride = row_stride;
      matrices_.column_stride = 1;
    } else if ((rows == 1 || row_stride == 1) && holds_line(column_stride, rows)) {
      matrices_.row_stride = 1;
      matrices_.column_stride = column_stride;
    } else {
      const bool repeats = x.dim() == 3 && matrices_.stack_stride == 0;
      copy_ = kernels::direct::contiguous(repeats ? kernels::direct::select(x, 0, 0) : x);
      matrices_ = {copy_.data_ptr(), columns, 1, repeats ? 0 : rows * columns};
    }
  }

  const Matrices& matrices() const { return matrices_; }

 private:
  Tensor copy_;
  Matrices matrices_;
};

/// For AVX2, oneDNN 2 has only its older code, which runs at half the speed on narrow shapes. The
/// plugin's own loops match its best speed, provided that each thread has enough work to pay for
/// packing an operand.
bool outruns_onednn(const Product& product) {
  constexpr int64_t min_lines_per_thread = 256;
  return DNNL_VERSION_MAJOR == 2 && vector_loops().vector_bytes == 32 &&
         std::max(product.rows, product.columns) >= min_lines_per_thread * get_num_threads();
}

/// The libraries have a higher overhead per call, so the plugin's own loops take small products.
/// The limit is much lower if those loops have only the baseline instruction set.
bool suits_own_loops(const Product& product) {
  if (product.dtype != float32 && product.dtype != float64) return false;
  if (vector_loops().vector_bytes == 16) return product.multiplications() <= 0x1p16;
  return product.dtype == float64 || product.multiplications() <= max_multiplications_by_share ||
         outruns_onednn(product);
}

/// Returns false for a 16-bit product that oneDNN declines.
bool multiply_lines(const Product& product) {
  const DType dtype = product.dtype;
  if ((dtype == float32 || dtype == float64) && (product.rows == 1 || product.columns == 1)) {
    multiply_with_vector(product);
    return true;
  }
  if (suits_own_loops(product)) {
    multiply_in_blocks(product);
    return true;
  }
  if (onednn::computes_in(dtype) && multiply_with_onednn(product)) return true;
  if (detail::widened(dtype) != dtype) return false;
  multiply_with_blas(product);
  return true;
}

void gemm_in_float32(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const Tensor wide = detail::make_like(result, float32);
  using kernels::direct::converted;
  gemm(wide, converted(a, float32), converted(b, float32), converted(bias, float32));
  kernels::direct::copy(result, wide);
}

}  // namespace

void gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (bias.defined() && !bias.is_contiguous()) {
    gemm(result, a, b, kernels::direct::contiguous(bias));
    return;
  }
  const Shape& shape = result.shape();
  Product product{.dtype = result.dtype(),
                  .count = shape.size() == 3 ? shape[0] : 1,
                  .rows = shape[shape.size() - 2],
                  .columns = shape.back(),
                  .depth = a.shape().back(),
                  .a = as_stored(a),
                  .b = as_stored(b),
                  .bias = bias.defined() ? bias.data_ptr() : nullptr,
                  .result = result.data_ptr()};
  if (product.count > 1 && multiply_along_stack(product)) return;
  const bool is_half = detail::widened(product.dtype) != product.dtype;
  const bool suits_libraries =
      is_inexact(product.dtype) && product.multiplications() > max_multiplications_in_loops &&
      std::max({product.rows, product.columns, product.depth}) <= blas::largest_size;

  if (is_half && !(suits_libraries && onednn::computes_in(product.dtype))) {
    gemm_in_float32(result, a, b, bias);
  } else if (suits_libraries) {
    const LibraryOperand left(a);
    const LibraryOperand right(b);
    product.a = left.matrices();
    product.b = right.matrices();
    if (!multiply_lines(product)) gemm_in_float32(result, a, b, bias);
  } else {
    multiply_with_loops(product);
  }
}

}  // namespace retape::cpu_backend
