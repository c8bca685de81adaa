#pragma once

#include <cstdint>

#include "retape/core/layout.h"
#include "retape/ops/attributes.h"
#include "retape/ops/op.h"
#include "retape/pointwise/all.h"
#include "retape/ranges/power_sum.h"

namespace retape::detail {

/// The dims that a reduction removes from a tensor of a given shape.
class Reduced {
 public:
  /// No dims means all of them.
  Reduced(const char* op, const Shape& shape, const Dims& dims, bool keepdim);

  /// How many elements go into each result.
  int64_t count() const { return count_; }

  bool contains(int64_t dim) const { return dims_.contains(dim); }
  const Shape& result_shape() const { return result_shape_; }

  /// Throws if there are none, for an op that has no answer then.
  void check_not_empty(const char* op, const Shape& shape) const;

  /// Folds them with F, one of pointwise::Folds. If there are none, the result is left unset.
  template <class F>
  Tensor fold(const Tensor& x, DType dtype) const {
    return fold(pointwise::All::index_of<F>(), x, dtype);
  }

  /// Folds them with Add, and gives zeros if there are none.
  Tensor sum(const Tensor& x, DType dtype) const;

  /// The mean of inexact numbers, in their dtype. It is NaN if there are none.
  Tensor mean(const Tensor& x) const;

  /// Of the sizes of inexact numbers, in at least float32.
  Tensor power_sum(const Tensor& x, const ranges::PowerSum& how) const;

  /// The sum of a tensor of the input's shape, with the reduced dims kept as ones. It is recorded.
  Tensor kept_sum(const Tensor& x) const;

  /// A result or its gradient with the reduced dims back as ones, to broadcast against the input.
  Tensor unreduced(const Tensor& result) const;

 private:
  Tensor fold(int function, const Tensor& x, DType dtype) const;
  Tensor aligned(const Tensor& result) const;

  DimSet dims_;
  bool lists_dims_;
  Shape with_ones_;
  Shape result_shape_;
  int64_t count_ = 1;
};

/// The attributes of a reduction.
struct OverDims {
  Dims dims;
  bool keepdim;

  Reduced in(const char* op, const Shape& shape) const { return {op, shape, dims, keepdim}; }
  void attributes(AttributeVisitor& a) const {
    a("dims", dims);
    a("keepdim", keepdim);
  }
};

/// The batching rule of an op of one input whose dims are its attribute `over`.
template <class Op>
TensorList reduce_batch(Op op, const BatchContext& b) {
  const int64_t rank = b.sample(0).dim();
  const DimSet reduced = DimSet::or_all(Op::name, op.over.dims, rank);
  op.over = {rank == 0 ? Dims(1) : Dims(), rank > 0 && op.over.keepdim};
  for (int64_t d = 0; d < rank; ++d) {
    if (reduced.contains(d)) op.over.dims.push_back(d + 1);
  }
  const Tensor x = b.aligned(0, 1);
  return call_all(op, InputList(x));
}

/// The dtype of a sum or a product, unless the caller names one.
inline DType accumulated_dtype(const Tensor& x) {
  return is_inexact(x.dtype()) ? x.dtype() : int64;
}

/// 16-bit floats as float32, and any other tensor itself.
inline Tensor widen(const Tensor& x) { return x.to(widened(x.dtype())); }

/// For the backward of an op that saved its one input and its result: the result without its
/// rounding to 16 bits, which exponents and powers would magnify.
template <class Op>
Tensor wide_output(const Op& op, const Context& c) {
  return widened(c.dtype(0)) == c.dtype(0) ? c.output() : call(op, widen(c.input(0)));
}

/// a / b, but 0 where b is 0, with no NaN in its gradient there.
Tensor divided_or_zero(const Tensor& a, const Tensor& b);

/// grad * part / whole, but 0 where the whole is 0, whatever `grad` is there. The gradient comes
/// last, since its ratio to the whole may be out of range.
Tensor share_of(const Tensor& grad, const Tensor& part, const Tensor& whole);

/// The gradient of `x` for a 0-d `value` chosen from it: equal shares for the elements that tie.
Tensor shared_among_ties(const Tensor& grad, const Tensor& x, const Tensor& value);

}  // namespace retape::detail
