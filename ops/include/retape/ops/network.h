#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// The ops of torch.nn.functional.

namespace retape {

/// A height and a width, written `{3, 5}`, or `3` for both.
struct Size2 {
  constexpr Size2() = default;
  constexpr Size2(int64_t both) : Size2(both, both) {}
  constexpr Size2(int64_t rows, int64_t columns) : height(rows), width(columns), given(true) {}

  int64_t height = 0;
  int64_t width = 0;
  /// False for `{}`. Wrapped in std::optional instead, `{.stride = {2, 1}}` would not compile.
  bool given = false;
};

inline Tensor relu(const Tensor& x) { return x.relu(); }

/// `input @ weight.t() + bias`, where `weight` is (out features, in features).
RETAPE_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
};

/// `input` is (batch, channels, height, width), with or without the batch, and `weight` is
/// (out channels, channels / groups, height, width).
RETAPE_API Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                         const Conv2dOptions& options = {});

struct MaxPool2dOptions {
  Size2 stride = {};  ///< the kernel's size if not given
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;
};

RETAPE_API Tensor max_pool2d(const Tensor& input, Size2 kernel_size,
                             const MaxPool2dOptions& options = {});

/// What a loss does with its values for single samples.
enum class Reduction : uint8_t { none, mean, sum };

struct CrossEntropyOptions {
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

/// `input` holds logits as (classes), (batch, classes) or (batch, classes, ...), and `target` the
/// int64 number of each sample's class.
RETAPE_API Tensor cross_entropy(const Tensor& input, const Tensor& target,
                                const CrossEntropyOptions& options = {});

}  // namespace retape
