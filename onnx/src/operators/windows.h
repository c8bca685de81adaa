#pragma once

#include "import/operator.h"

namespace retape::onnx {

/// Where the windows of a convolution or a pooling lie. Each list has an entry for each spatial
/// dim.
struct Windows {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape before;
  Shape after;

  int64_t dims() const { return kernel.size(); }
  int64_t span(int64_t d) const { return dilations[d] * (kernel[d] - 1) + 1; }
};

enum class AutoPad : uint8_t { explicit_pads, valid, same_upper, same_lower };

/// The attributes from which a node's Windows follow.
class WindowAttributes {
 public:
  explicit WindowAttributes(Node& n);

  /// With the pads as they are given. A convolution passes its weight, which gives the kernel.
  Windows given(const Tensor& x, const Tensor& weight = {}) const;
  /// With the pads that `auto_pad` asks for.
  Windows on(const Tensor& x, const Tensor& weight = {}) const;

  AutoPad auto_pad;

 private:
  Shape kernel_;
  Shape strides_;
  Shape dilations_;
  Shape pads_;
};

/// A list of sizes from 0 to 2^31, on which arithmetic cannot overflow.
Shape checked_sizes(Node& n, const char* name, int64_t least);

/// Pads the last dims, or crops them where a size is negative.
Tensor padded(const Tensor& x, const Shape& before, const Shape& after, const Scalar& value = 0);

/// Calls the one of three functions that is for this many spatial dims, with a converter from a
/// Shape to the Sizes that it takes.
template <class Run>
auto for_dims(int64_t dims, const Run& run, auto in_1d, auto in_2d, auto in_3d) {
  if (dims == 1) return run(in_1d, [](const Shape& s) { return Size1(s[0]); });
  if (dims == 2) return run(in_2d, [](const Shape& s) { return Size2(s[0], s[1]); });
  return run(in_3d, [](const Shape& s) { return Size3(s[0], s[1], s[2]); });
}

}  // namespace retape::onnx
