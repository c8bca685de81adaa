#pragma once

#include <cstdint>

#include "retape/core/tensor.h"

// A tape holds a shape for each result and each saved tensor, and a Shape is larger than a small
// tensor's elements. So small shapes are packed.

namespace retape::detail {

/// A shape in one word: the rank, and then the sizes in equal shares of the other bits.
class PackedShape {
 public:
  PackedShape() = default;
  explicit PackedShape(const Shape& shape) {
    if (shape.size() > highest_rank) return;
    const int width = widths[shape.size()];
    uint64_t sizes = 0;
    for (const int64_t size : shape) {
      if (size >> width != 0) return;
      sizes = sizes << width | size;
    }
    word_ = static_cast<uint32_t>(sizes << rank_bits | shape.size());
  }

  /// Whether the shape was small enough. If not, nothing is known of it.
  bool fits() const { return word_ != too_large; }

  /// The shape, which must have fitted.
  Shape unpacked() const {
    const uint32_t rank = word_ % (1U << rank_bits);
    const uint32_t width = widths[rank];
    Shape shape;
    for (uint32_t after = rank; after-- > 0;) {
      shape.push_back((word_ >> (rank_bits + after * width)) % (1U << width));
    }
    return shape;
  }

  friend bool operator==(PackedShape, PackedShape) = default;

 private:
  static constexpr int rank_bits = 3;
  static constexpr int highest_rank = 5;
  static constexpr uint8_t widths[highest_rank + 1] = {0, 29, 14, 9, 7, 5};
  static constexpr uint32_t too_large = UINT32_MAX;

  uint32_t word_ = too_large;
};

/// What the gradient of a result must look like.
class TensorType {
 public:
  explicit TensorType(const Tensor& tensor)
      : TensorType(tensor.shape(), tensor.dtype(), tensor.device()) {}
  TensorType(const Shape& shape, DType dtype, Device device)
      : dtype_(dtype), device_(device), packed_(shape) {
    if (!packed_.fits()) large_ = Ref<LargeShape>::adopt(new LargeShape(shape));
  }

  Shape shape() const { return large_ ? large_->shape : packed_.unpacked(); }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }

  /// Whether the tensor has this shape, dtype and device.
  bool describes(const Tensor& tensor) const {
    return tensor.dtype() == dtype_ && tensor.device() == device_ &&
           (large_ ? tensor.shape() == large_->shape : PackedShape(tensor.shape()) == packed_);
  }

 private:
  struct LargeShape : RefCounted, Pooled {
    explicit LargeShape(const Shape& sizes) : shape(sizes) {}  // NOLINT(modernize-pass-by-value)
    void destroy() noexcept { delete this; }

    Shape shape;
  };

  DType dtype_;
  Device device_;
  PackedShape packed_;
  Ref<LargeShape> large_;
};

}  // namespace retape::detail
