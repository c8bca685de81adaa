#pragma once

#include "retape/ops/op.h"

namespace retape::detail {

/// The tangent of `product` of inputs `first` and `first + 1`, which is linear in each. It is
/// undefined if neither has a tangent.
template <class Product>
Tensor product_tangent(const TangentContext& t, int64_t first, const Product& product) {
  const int64_t second = first + 1;
  Tensor sum = t.has(first) ? product(t.of(first), t.input(second)) : Tensor();
  if (!t.has(second)) return sum;
  const Tensor term = product(t.input(first), t.of(second));
  return sum.defined() ? sum.add(term) : term;
}

/// The sum of two tangents, either of which may be undefined.
inline Tensor sum_of_tangents(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  return a.add(b);
}

}  // namespace retape::detail
