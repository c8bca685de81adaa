#include <limits>

#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape {
namespace {

using detail::apply;
using detail::apply_in_place;

double largest_number(DType dtype) {
  if (dtype == float16) return 65504;
  if (dtype == bfloat16) return 0x1.fep127;
  return dtype == float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

template <template <class> class Run>
decltype(auto) nan_to_num_by(const Tensor& x, const NanToNumOptions& options) {
  const double largest = largest_number(x.dtype());
  return Run<pointwise::NanToNum>()(x, *Operand(options.nan),
                                    *Operand(options.posinf.value_or(largest)),
                                    *Operand(options.neginf.value_or(-largest)));
}

struct ComplexOp {
  static constexpr const char* name = "complex";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::elementwise;

  static Tensor forward(const Tensor& real, const Tensor& imag) {
    RETAPE_CHECK(
        real.dtype() == imag.dtype() && (real.dtype() == float32 || real.dtype() == float64),
        DTypeError, "complex: expected two float32 or two float64 tensors, got {} and {}",
        real.dtype(), imag.dtype());
    const Shape shape = detail::broadcast_shapes("complex", real.shape(), imag.shape());
    Tensor result = detail::make_strided(shape, detail::strides_like(shape, InputList(real, imag)),
                                         to_complex(real.dtype()), real.device());
    result.real().copy_(real);
    result.imag().copy_(imag);
    return result;
  }
  static TensorList backward(const Context& c) { return {c.grad().real(), c.grad().imag()}; }
};

}  // namespace

RETAPE_UNARY(neg, Neg)
RETAPE_UNARY(sign, Sign)
RETAPE_UNARY(reciprocal, Reciprocal)
RETAPE_UNARY(sqrt, Sqrt)
RETAPE_UNARY(rsqrt, Rsqrt)

Tensor Tensor::abs() const { return apply<pointwise::Abs>(*this); }

const Tensor& Tensor::abs_() const {
  RETAPE_CHECK(!is_complex(), DTypeError, "abs_: the result of {} is real; use abs instead",
               dtype());
  return apply_in_place<pointwise::Abs>(*this);
}

Tensor Tensor::sgn() const { return is_complex() ? apply<pointwise::Sgn>(*this) : sign(); }

const Tensor& Tensor::sgn_() const {
  return is_complex() ? apply_in_place<pointwise::Sgn>(*this) : sign_();
}

Tensor Tensor::square() const {
  return apply<pointwise::Square>(dtype() == bool_ ? to(int64) : *this);
}

const Tensor& Tensor::square_() const { return apply_in_place<pointwise::Square>(*this); }

Tensor Tensor::nan_to_num(const NanToNumOptions& options) const {
  if (is_complex()) return clone().nan_to_num_(options);
  return is_floating_point() ? nan_to_num_by<detail::Apply>(*this, options) : clone();
}

const Tensor& Tensor::nan_to_num_(const NanToNumOptions& options) const {
  if (is_inexact(dtype())) {
    nan_to_num_by<detail::ApplyInPlace>(is_complex() ? view_as_real() : *this, options);
  }
  return *this;
}

Tensor Tensor::conj() const { return is_complex() ? apply<pointwise::Conj>(*this) : *this; }

Tensor Tensor::real() const { return is_complex() ? view_as_real().select(-1, 0) : *this; }

Tensor Tensor::imag() const {
  RETAPE_CHECK(is_complex(), DTypeError, "imag: expected a complex tensor, got {}", dtype());
  return view_as_real().select(-1, 1);
}

Tensor Tensor::angle() const {
  return is_complex() ? imag().atan2(real()) : apply<pointwise::Angle>(*this);
}

Tensor complex(const Tensor& real, const Tensor& imag) { return call(ComplexOp(), real, imag); }

void detail::register_unary_ops() {
  const OpFamily family("unary");
  add_pointwise(family, pointwise::Unary());
  family.add<ComplexOp>().add_composites({"real", "imag"});
}

}  // namespace retape
