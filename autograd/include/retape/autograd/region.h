#pragma once

#include <cstdint>

#include "retape/core/tensor_list.h"

namespace retape::detail {

/// Where a view lies relative to another tensor on the same storage. It keeps only the geometry,
/// and routes gradients in differentiable ops.
class Region {
 public:
  Region(const TensorImpl& whole, const TensorImpl& view);

  /// Applies the same view to `other`, which has the whole's shape. Returns an undefined tensor
  /// unless `other` has the whole's strides, the whole has no gaps, and the view lies inside it
  /// without overlapping itself.
  Tensor view_of(const Tensor& other) const;

  /// The backward of reading the view: returns the gradient of the whole, given that of the view.
  /// If `pending` is defined and can be viewed in the same way, it adds `view_grad` to that
  /// instead, and returns an undefined tensor.
  Tensor read_backward(const Tensor& view_grad, const Tensor& pending) const;

  /// The backward of a write through the view: returns the gradients of the old whole and of the
  /// written values. The first reuses the memory of `whole_grad` if nothing else can see that.
  TensorList write_backward(Tensor& whole_grad) const;

 private:
  /// A layout over a flat buffer of real numbers, so that complex and real views can be mixed.
  struct RealLayout {
    explicit RealLayout(const TensorImpl& tensor);

    Tensor in(const Tensor& buffer) const { return buffer.as_strided(shape, strides, offset); }
    Tensor as_reals(const Tensor& values) const { return complex ? values.view_as_real() : values; }
    Tensor restored(const Tensor& reals) const { return complex ? reals.view_as_complex() : reals; }

    Shape shape;
    Strides strides;
    int64_t offset;
    bool complex;
  };

  bool is_plain_part() const;
  Tensor rearranged(const RealLayout& window, const Tensor& reals) const;
  Tensor zeros(const Tensor& like) const;
  Tensor summed_into_buffer(const RealLayout& window, const Tensor& reals) const;

  RealLayout whole_;
  RealLayout view_;
  int64_t length_;
};

}  // namespace retape::detail
