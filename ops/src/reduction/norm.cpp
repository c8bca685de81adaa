#include "reduction/norm.h"

#include <cmath>

#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/attributes.h"
#include "retape/ops/linalg.h"
#include "retape/ops/registry.h"
#include "retape/ops/shrunk_norm.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::widen;

struct Norm {
  static constexpr const char* name = "norm";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  detail::OverDims over;
  double p;
  double shrinkage = 1;
  bool stays_wide = false;  ///< the norm of 16-bit floats is a float32

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    RETAPE_CHECK(reduced.count() > 0 || (p >= 0 && !std::isinf(p)), ShapeError,
                 "norm: with p = {} it needs an element, but the shape is {}", p, x.shape());
    const DType dtype = to_real(stays_wide ? detail::widened(x.dtype()) : x.dtype());
    if (p == 0) return reduced.sum(x != 0, int64).to(dtype);
    if (!std::isinf(p)) return reduced.power_sum(x, {.p = p, .factor = shrinkage}).to(dtype);
    return p > 0 ? reduced.fold<pointwise::Maximum>(x.abs(), dtype)
                 : reduced.fold<pointwise::Minimum>(x.abs(), dtype);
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
    return detail::norm_backward(grad, x, norm, p, shrinkage);
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const {
    over.attributes(a);
    a("p", p);
    a("shrinkage", shrinkage);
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

// The slopes come first and the gradient last, since grad / norm may be out of range.
Tensor detail::norm_backward(const Tensor& grad, const Tensor& x, const Tensor& norm, double p,
                             double shrinkage) {
  const auto times = [](const Tensor& t, double by) { return by == 1 ? t : t * by; };
  if (p == 1) return x.sgn() * times(grad, shrinkage);
  if (p == 2) return share_of(times(grad, shrinkage * shrinkage), x, norm);
  if (std::isinf(p)) return where(x.abs() == norm, x.sgn() * grad, 0);
  const Tensor at_kink = (x == 0) | (norm == 0);
  const Tensor size = where(at_kink, 1, x).abs();
  const Tensor whole = where(at_kink, 1, norm);
  // Only a ratio of at most 1 is raised to a power, and only to one that does not magnify an
  // underflow. The powers in between are too mild to leave the range.
  const Tensor slope = p > 2 ? times(size / whole, shrinkage).pow(p - 1)
                       : p < 0
                           ? (whole / size).pow(1 - p)
                           : times(size.pow(p - 1) / whole.pow(p - 1), std::pow(shrinkage, p - 1));
  return where(at_kink, 0, x.sgn() * slope * times(grad, shrinkage));
}

double detail::norm_shrinkage(int64_t count, double p) {
  if (!(p >= 1) || count == 0) return 1;
  return std::exp2(-std::ceil(std::log2(static_cast<double>(count)) / p));
}

Tensor detail::shrunk_norm(const Tensor& x, double shrinkage, double p, const Dims& dims,
                           bool keepdim) {
  return call(Norm{{dims, keepdim}, p, shrinkage, true}, in_norm_dtype(x, {}));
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

Tensor Tensor::dist(const Tensor& other, double p) const {
  const DType common = result_type(*this, other);
  RETAPE_CHECK(is_inexact(common), DTypeError,
               "dist: it is not defined for {}; convert the operands with to()", common);
  detail::broadcast_shapes("dist", shape(), other.shape());
  const DType wide = detail::widened(common);
  return (to(wide) - other.to(wide)).norm(p).to(to_real(common));
}

void detail::register_norm_ops() { OpFamily("reduction").add<Norm>().add_composites({"dist"}); }

}  // namespace retape
