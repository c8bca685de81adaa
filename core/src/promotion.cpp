#include "retape/core/promotion.h"

#include <optional>

namespace retape {
namespace {

using MaybeDType = std::optional<DType>;

// A lower-ranking operand matters only if it is of a higher category.
MaybeDType outrank(MaybeDType higher, MaybeDType lower) {
  if (!higher) return lower;
  if (!lower || detail::category(*lower) <= detail::category(*higher)) return higher;
  return is_floating_point(*higher) ? to_complex(*higher) : *lower;
}

}  // namespace

DType result_type(Inputs operands) {
  MaybeDType with_dims;
  MaybeDType zero_dim;
  MaybeDType numbers;
  for (const Tensor& operand : operands) {
    DType dtype = operand.dtype();
    MaybeDType* group = operand.dim() > 0 ? &with_dims : &zero_dim;
    if (operand.impl().is_number) {
      group = &numbers;
      if (is_floating_point(dtype)) dtype = get_default_dtype();
      if (is_complex(dtype)) dtype = to_complex(get_default_dtype());
    }
    *group = promote_types(group->value_or(dtype), dtype);
  }
  return outrank(with_dims, outrank(zero_dim, numbers)).value_or(get_default_dtype());
}

}  // namespace retape
