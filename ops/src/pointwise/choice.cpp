#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {
namespace {

// A number must fit in an integer result dtype, because wrapping would silently change the bound or
// the value.
void check_fits(const char* op, const Tensor& operand, DType dtype) {
  if (operand.impl().is_number && is_integer(dtype)) operand.item().check_fits(op, dtype);
}

template <class ToNumbers, class ToTensors>
struct Clamps {
  using Numbers = ToNumbers;
  using Tensors = ToTensors;
};

using Below = Clamps<pointwise::ClampMin, pointwise::ClampMinTensor>;
using Above = Clamps<pointwise::ClampMax, pointwise::ClampMaxTensor>;
using Between = Clamps<pointwise::Clamp, pointwise::ClampTensor>;

template <class Sides, template <class> class Run, class... Bounds>
decltype(auto) bound_by(const Tensor& x, const Bounds&... bounds) {
  const DType dtype = result_type(InputList(x, bounds...));
  (check_fits(Sides::Numbers::name, bounds, dtype), ...);
  if ((bounds.impl().is_number && ...)) return Run<typename Sides::Numbers>()(x, bounds...);
  return Run<typename Sides::Tensors>()(x, bounds...);
}

template <template <class> class Run>
decltype(auto) clamp_by(const Tensor& x, const Tensor& min, const Tensor& max) {
  RETAPE_CHECK(min.defined() || max.defined(), ValueError, "clamp: give a min, a max or both");
  if (!max.defined()) return bound_by<Below, Run>(x, min);
  if (!min.defined()) return bound_by<Above, Run>(x, max);
  return bound_by<Between, Run>(x, min, max);
}

}  // namespace

RETAPE_BINARY_OUT_OF_PLACE(maximum, Maximum)
RETAPE_BINARY_OUT_OF_PLACE(minimum, Minimum)
RETAPE_BINARY_BY(clamp_min, bound_by, Below)
RETAPE_BINARY_BY(clamp_max, bound_by, Above)

Tensor Tensor::clamp(const Bound& min, const Bound& max) const {
  return clamp_by<detail::Apply>(*this, *min, *max);
}

const Tensor& Tensor::clamp_(const Bound& min, const Bound& max) const {
  return clamp_by<detail::ApplyInPlace>(*this, *min, *max);
}

Tensor Tensor::clamp(const ClampOptions& options) const { return clamp(options.min, options.max); }

const Tensor& Tensor::clamp_(const ClampOptions& options) const {
  return clamp_(options.min, options.max);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  RETAPE_CHECK(condition.dtype() == bool_, DTypeError,
               "where: the condition must be bool, got {}; compare it with something first",
               condition.dtype());
  const DType dtype = result_type(a, b);
  check_fits("where", *a, dtype);
  check_fits("where", *b, dtype);
  return detail::apply<pointwise::Where>(*a, *b, condition);
}

Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  return retape::where(condition, *this, other);
}

void detail::register_choice_ops() { add_pointwise(OpFamily("binary"), pointwise::Choice()); }

}  // namespace retape
