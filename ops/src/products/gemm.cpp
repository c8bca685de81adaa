#include "products/gemm.h"

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/products.h"

namespace retape::detail {

void check_inner_sizes(const char* op, const Tensor& a, const Tensor& b) {
  RETAPE_CHECK(a.size(-1) == b.size(b.dim() > 1 ? -2 : -1), ShapeError,
               "{}: inner sizes differ: {} @ {}", op, a.shape(), b.shape());
}

void check_product_shapes(const char* op, int rank, const Tensor& a, const Tensor& b) {
  RETAPE_CHECK(a.dim() == rank && b.dim() == rank, ShapeError,
               "{}: expected {} dims on each side, got {} @ {}; use matmul", op, rank, a.shape(),
               b.shape());
  RETAPE_CHECK(rank < 3 || a.size(0) == b.size(0), ShapeError,
               "{}: batch sizes differ: {} @ {}; matmul broadcasts them", op, a.shape(), b.shape());
  check_inner_sizes(op, a, b);
}

void check_product_dtypes(const char* op, const Tensor& a, const Tensor& b) {
  RETAPE_CHECK(a.dtype() == b.dtype(), DTypeError,
               "{}: the operands are {} and {}; convert one of them with to()", op, a.dtype(),
               b.dtype());
  RETAPE_CHECK(a.dtype() != bool_ || a.numel() == 0 || b.numel() == 0, DTypeError,
               "{}: it is not defined for bool", op);
}

Shape broadcast_batches(const char* op, const Tensor& a, const Tensor& b) {
  return broadcast_shapes(op, a.shape().sublist(0, a.dim() - 2), b.shape().sublist(0, b.dim() - 2));
}

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

Tensor in_batch(const Tensor& matrices, const Shape& batch) {
  const Shape full = with_matrix(batch, matrices.size(-2), matrices.size(-1));
  return matrices.shape() == full ? matrices : matrices.expand(full);
}

Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  Tensor result = make_empty(shape, a.dtype(), a.device());
  if (a.shape().back() == 0) {
    bias.defined() ? result.copy_(bias) : result.zero_();
  } else if (result.numel() > 0) {
    kernels::gemm.on(a)(result, a, b, bias);
  }
  return result;
}

}  // namespace retape::detail
