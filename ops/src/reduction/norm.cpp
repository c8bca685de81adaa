#include "reduction/norm.h"

#include <cmath>

#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/linalg.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::widen;

struct Norm {
  static constexpr const char* name = "norm";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  detail::OverDims over;
  double p;

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    RETAPE_CHECK(reduced.count() > 0 || (p >= 0 && !std::isinf(p)), ShapeError,
                 "norm: with p = {} it needs an element, but the shape is {}", p, x.shape());
    return of_wide(widen(x)).to(to_real(x.dtype()));
  }
  Tensor of_wide(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    const DType dtype = to_real(x.dtype());
    if (p == 0) return reduced.sum(x != 0, int64);
    if (p == 2) return reduced.sum((x * x.conj()).real(), dtype).sqrt_();
    const Tensor sizes = x.abs();
    if (p == 1) return reduced.sum(sizes, dtype);
    if (!std::isinf(p)) return reduced.sum(sizes.pow_(p), dtype).pow_(1 / p);
    return p > 0 ? reduced.fold<pointwise::Maximum>(sizes, dtype)
                 : reduced.fold<pointwise::Minimum>(sizes, dtype);
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output();
  }
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    if (p == 0) return Tensor();
    const Tensor x = widen(c.input(0));
    const Tensor norm = reduced.unreduced(detail::wide_output(*this, c));
    Tensor grad = widen(reduced.unreduced(c.grad()));
    if (std::isinf(p)) grad = grad / reduced.kept_sum(x.abs() == norm).clamp_min(1);
    return detail::norm_backward(grad, x, norm, p);
  }
};

}  // namespace

Tensor detail::in_norm_dtype(const Tensor& x, const ReduceOptions& options) {
  RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
               "norm: it is not defined for {}; convert the tensor with to()", x.dtype());
  const DType dtype = options.dtype.value_or(x.dtype());
  RETAPE_CHECK(is_complex(dtype) == x.is_complex() && promote_types(x.dtype(), dtype) == dtype,
               DTypeError, "norm: the dtype must be {} or a wider one of its kind, got {}",
               x.dtype(), dtype);
  return x.to(dtype);
}

Tensor detail::norm_backward(const Tensor& grad, const Tensor& x, const Tensor& norm, double p) {
  if (p == 1) return x.sgn() * grad;
  if (p == 2) return x * divided_or_zero(grad, norm);
  if (std::isinf(p)) return where(x.abs() == norm, x.sgn() * grad, 0);
  const Tensor ratio = divided_or_zero(x.abs(), norm);
  const Tensor at_kink = ratio == 0;
  return where(at_kink, 0, x.sgn() * where(at_kink, 1, ratio).pow(p - 1) * grad);
}

Tensor Tensor::norm(double p, const Dims& dims, const ReduceOptions& options) const {
  return call(Norm{{dims, options.keepdim}, p}, detail::in_norm_dtype(*this, options));
}

Tensor Tensor::norm(std::string_view p, const Dims& dims, const ReduceOptions& options) const {
  RETAPE_CHECK(p == "fro" || p == "nuc", ValueError,
               R"(norm: p must be a number, "fro" or "nuc", got "{}")", p);
  if (p == "fro") {
    RETAPE_CHECK(dims.size() <= 2, ShapeError, R"(norm: "fro" takes at most two dims, got {})",
                 dims);
    return norm(2, dims, options);
  }
  RETAPE_CHECK((dims.empty() ? dim() : dims.size()) == 2, ShapeError,
               R"(norm: "nuc" needs a matrix or two dims, got shape {} and dims {})", shape(),
               dims);
  return linalg::matrix_norm(*this, p, dims.empty() ? Dims{0, 1} : dims, options);
}

void detail::register_norm_ops() { OpFamily("reduction").add<Norm>(); }

}  // namespace retape
