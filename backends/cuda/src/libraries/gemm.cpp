// Brings a product's operands into a form that cuBLASLt accepts.

#include <optional>

#include "integer_gemm.h"
#include "matmul_plan.h"
#include "per_thread.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/products.h"

namespace retape::cuda_backend {
namespace {

int64_t stack_count(const Tensor& x) { return x.dim() == 3 ? x.shape()[0] : 1; }
int64_t row_count(const Tensor& x) { return x.shape()[x.dim() - 2]; }

std::optional<MatrixLayout> layout_of(const Tensor& x) {
  const int64_t rows = row_count(x);
  const int64_t columns = x.shape().back();
  // A dim with one entry may have any stride, but cuBLASLt insists on the natural one.
  const int64_t row_stride = rows == 1 ? columns : x.stride()[x.dim() - 2];
  const int64_t column_stride = columns == 1 ? rows : x.stride().back();
  const int64_t stack_stride = stack_count(x) > 1 ? x.stride()[0] : 0;
  const uint32_t alignment =
      std::min(alignment_of(x.data_ptr()), alignment_of(stack_stride * x.element_size()));

  const auto holds_line = [](int64_t stride, int64_t length) {
    return stride >= length && stride <= largest_library_size;
  };
  if ((columns == 1 || column_stride == 1) && holds_line(row_stride, columns)) {
    return MatrixLayout{false, row_stride, stack_stride, alignment};
  }
  if ((rows == 1 || row_stride == 1) && holds_line(column_stride, rows)) {
    return MatrixLayout{true, column_stride, stack_stride, alignment};
  }
  return std::nullopt;
}

/// A copy stored by rows, in which a matrix that repeats through the stack is still stored once.
Tensor packed(const Tensor& x, DType dtype) {
  const Tensor distinct =
      stack_count(x) > 1 && x.stride()[0] == 0 ? kernels::direct::select(x, 0, 0) : x;
  const Tensor copy = detail::make_empty(distinct.shape(), dtype, x.device());
  return kernels::direct::expand(kernels::direct::copy(copy, distinct), x.shape());
}

/// The operands all have layouts. Returns false if cuBLASLt has no kernel for them.
bool multiply(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias,
              bool adds_to_result) {
  const MatmulData data{.a = a.data_ptr(),
                        .b = b.data_ptr(),
                        .bias = bias.defined() ? bias.data_ptr() : nullptr,
                        .result = result.data_ptr(),
                        .adds_to_result = adds_to_result};
  const MatmulProblem problem{
      .dtype = result.dtype(),
      .allows_tf32 = result.dtype() == float32 && cuda::get_allow_tf32().matmul,
      .count = stack_count(result),
      .rows = row_count(result),
      .columns = result.shape().back(),
      .depth = a.shape().back(),
      .a = *layout_of(a),
      .b = *layout_of(b),
      .result = *layout_of(result),
      .bias_alignment = data.bias ? alignment_of(data.bias) : 0};
  const OnDevice on(result);
  return PlanCache<MatmulProblem, MatmulPlan>::find(on, problem).run(on, data);
}

bool multiply_and_add(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (!bias.defined()) return multiply(result, a, b, {}, false);
  // The fused bias epilogue is used only for the kinds of product for which PyTorch uses it too.
  const bool suits_epilogue =
      !result.is_complex() && stack_count(result) == 1 && row_count(b) > 1 && b.shape().back() > 1;
  if (suits_epilogue && multiply(result, a, b, kernels::direct::contiguous(bias), false))
    return true;
  return multiply(kernels::direct::copy(result, bias), a, b, {}, true);
}

void gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias) {
  const DType dtype = result.dtype();
  if (!is_inexact(dtype)) return integer_gemm(result, a, b, bias);
  RETAPE_CHECK(std::max({row_count(a), row_count(b), b.shape().back()}) <= largest_library_size,
               ShapeError, "matmul: on cuda a matrix has at most {} rows and columns, got {} @ {}",
               largest_library_size, a.shape(), b.shape());

  if (const int64_t count = stack_count(result); count > largest_library_batch) {
    for (int64_t first = 0; first < count; first += largest_library_batch) {
      const auto part = [&](const Tensor& x) {
        return kernels::direct::narrow(x, 0, first, largest_library_batch);
      };
      gemm(part(result), part(a), part(b), bias);
    }
    return;
  }

  const auto laid_out = [&](const Tensor& x) { return layout_of(x) ? x : packed(x, dtype); };
  if (multiply_and_add(result, laid_out(a), laid_out(b), bias)) return;

  // The last resort is the plainest form: aligned, by rows, and at least 32 bits wide.
  const DType wide = detail::widened(dtype);
  const Tensor plain = detail::make_like(result, wide);
  const bool has_kernel = multiply_and_add(plain, packed(a, wide), packed(b, wide),
                                           kernels::direct::converted(bias, wide));
  RETAPE_CHECK(has_kernel, DeviceError, "matmul: cuBLASLt has no kernel for {} @ {} in {}",
               a.shape(), b.shape(), dtype);
  kernels::direct::copy(result, plain);
}

}  // namespace

void install_gemm() { kernels::gemm.set(DeviceType::cuda, gemm); }

}  // namespace retape::cuda_backend
