#pragma once

#include <cstdint>

#include "retape/core/tensor_list.h"

namespace retape::detail {

/// Where a view lies relative to another tensor on the same storage. It keeps only the geometry,
/// and routes gradients in differentiable ops.
class Region {
 public:
  Region(const TensorImpl& whole, const TensorImpl& view);

  /// The gradient of the whole, given that of the view.
  Tensor spread(const Tensor& view_grad) const;

  /// After a write through the view: the gradients of the old whole and of the written values.
  TensorList split(const Tensor& whole_grad) const;

 private:
  /// A layout over a flat buffer of real numbers, so that complex and real views can be mixed.
  struct Window {
    explicit Window(const TensorImpl& tensor);

    Tensor in(const Tensor& buffer) const { return buffer.as_strided(shape, strides, offset); }
    Tensor as_reals(const Tensor& values) const { return complex ? values.view_as_real() : values; }
    Tensor restored(const Tensor& reals) const { return complex ? reals.view_as_complex() : reals; }

    Shape shape;
    Strides strides;
    int64_t offset;
    bool complex;
  };

  Tensor zeros(const Tensor& like) const;
  Tensor summed_into_buffer(const Window& window, const Tensor& reals) const;

  Window whole_;
  Window view_;
  int64_t length_;
};

}  // namespace retape::detail
