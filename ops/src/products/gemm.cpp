#include "products/gemm.h"

#include "retape/core/make.h"
#include "retape/kernels/products.h"

namespace retape::detail {

void check_product_dtypes(const char* op, const Tensor& a, const Tensor& b) {
  RETAPE_CHECK(a.dtype() == b.dtype(), DTypeError,
               "{}: the operands are {} and {}; convert one of them with to()", op, a.dtype(),
               b.dtype());
  RETAPE_CHECK(a.dtype() != bool_, DTypeError, "{}: it is not defined for bool", op);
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
