#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/ops/check_values.h"

namespace retape {
namespace {

template <class F, template <class> class Run>
decltype(auto) divide_by(const Tensor& a, const Tensor& b) {
  const DType dtype = result_type(a, b);
  if (is_integer(dtype) && a.numel() > 0) {
    detail::check_values(b.to(dtype) != 0, "integer division by zero",
                         [] { detail::fail<ValueError>("{}: integer division by zero", F::name); });
  }
  return Run<F>()(a, b);
}

template <template <class> class Run>
decltype(auto) div_by(const Tensor& a, const Tensor& b, const DivOptions& options) {
  switch (options.rounding_mode) {
    case RoundingMode::trunc: return divide_by<pointwise::TruncDivide, Run>(a, b);
    case RoundingMode::floor: return divide_by<pointwise::FloorDivide, Run>(a, b);
    case RoundingMode::none: break;
  }
  return Run<pointwise::Div>()(a, b);
}

}  // namespace

RETAPE_BINARY_WITH_OPTIONS(div, DivOptions)
RETAPE_BINARY_BY(floor_divide, divide_by, pointwise::FloorDivide)
RETAPE_BINARY_BY(fmod, divide_by, pointwise::Fmod)
RETAPE_BINARY_BY(remainder, divide_by, pointwise::Remainder)

void detail::register_division_ops() { add_pointwise(OpFamily("binary"), pointwise::Division()); }

}  // namespace retape
