#include "gemm.h"

#include <algorithm>
#include <optional>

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

/// The same matrices with the strides that the libraries expect, if they are stored by rows or by
/// columns.
std::optional<Matrices> as_lines(const Matrices& x, int64_t rows, int64_t columns) {
  // A dim with one entry may have any stride, but the libraries insist on the natural one.
  const int64_t row_stride = rows == 1 ? columns : x.row_stride;
  const int64_t column_stride = columns == 1 ? rows : x.column_stride;
  const auto holds_line = [](int64_t stride, int64_t length) {
    return stride >= length && stride <= blas::largest_size;
  };
  if ((columns == 1 || column_stride == 1) && holds_line(row_stride, columns)) {
    return Matrices{x.data, row_stride, 1, x.stack_stride};
  }
  if ((rows == 1 || row_stride == 1) && holds_line(column_stride, rows)) {
    return Matrices{x.data, 1, column_stride, x.stack_stride};
  }
  return std::nullopt;
}

/// An operand stored by rows or by columns, which is copied only if it is neither.
class LibraryOperand {
 public:
  explicit LibraryOperand(const Tensor& x) : matrices_(as_stored(x)) {
    const int64_t rows = x.shape()[x.dim() - 2];
    const int64_t columns = x.shape().back();
    if (const auto lines = as_lines(matrices_, rows, columns)) {
      matrices_ = *lines;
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

/// For operands that are stored by rows or by columns. The libraries have a higher overhead per
/// call, so the plugin's own loops take small products. The limit is much lower if those loops have
/// only the baseline instruction set.
Multiplier own_multiplier_of_lines(const Product& product) {
  if (product.dtype != float32 && product.dtype != float64) return nullptr;
  if (product.rows == 1 || product.columns == 1) return multiply_with_vector;
  const bool suits_blocks =
      vector_loops().vector_bytes == 16
          ? product.multiplications() <= 0x1p16
          : product.dtype == float64 || product.multiplications() <= max_multiplications_by_share;
  return suits_blocks ? multiply_in_blocks : nullptr;
}

bool suits_libraries(const Product& product) {
  return is_inexact(product.dtype) && product.multiplications() > max_multiplications_in_loops &&
         std::max({product.rows, product.columns, product.depth}) <= blas::largest_size;
}

/// Returns false for a 16-bit product that oneDNN declines.
bool multiply_lines(const Product& product) {
  const DType dtype = product.dtype;
  if (const Multiplier multiply = own_multiplier_of_lines(product)) {
    multiply(product);
    return true;
  }
  if (dtype == float32 && outruns_onednn(product)) {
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

Multiplier own_multiplier(Product& product) {
  if (product.count > 1 && suits_lanes(product)) return multiply_along_stack;
  if (detail::widened(product.dtype) != product.dtype) return nullptr;
  if (!suits_libraries(product)) return multiply_with_loops;
  const auto a = as_lines(product.a, product.rows, product.depth);
  const auto b = as_lines(product.b, product.depth, product.columns);
  if (!a || !b) return nullptr;
  product.a = *a;
  product.b = *b;
  return own_multiplier_of_lines(product);
}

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
  if (const Multiplier multiply = own_multiplier(product)) return multiply(product);
  const bool is_half = detail::widened(product.dtype) != product.dtype;
  if (is_half && !(suits_libraries(product) && onednn::computes_in(product.dtype))) {
    return gemm_in_float32(result, a, b, bias);
  }
  const LibraryOperand left(a);
  const LibraryOperand right(b);
  product.a = left.matrices();
  product.b = right.matrices();
  if (!multiply_lines(product)) gemm_in_float32(result, a, b, bias);
}

}  // namespace retape::cpu_backend
