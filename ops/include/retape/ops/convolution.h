#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/ops/sizes.h"

// `input` is (batch, channels, spatial dims), with or without the batch.

namespace retape {

template <int N>
struct ConvOptions {
  Sizes<N> stride = 1;
  ConvPadding<N> padding = 0;
  Sizes<N> dilation = 1;
  int64_t groups = 1;
};

using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;
using Conv3dOptions = ConvOptions<3>;

/// `weight` is (out channels, channels / groups, kernel sizes).
RETAPE_API Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                         const Conv1dOptions& options = {});
RETAPE_API Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                         const Conv2dOptions& options = {});
RETAPE_API Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                         const Conv3dOptions& options = {});

template <int N>
struct ConvTransposeOptions {
  Sizes<N> stride = 1;
  Sizes<N> padding = 0;
  Sizes<N> output_padding = 0;
  int64_t groups = 1;
  Sizes<N> dilation = 1;
};

using ConvTranspose1dOptions = ConvTransposeOptions<1>;
using ConvTranspose2dOptions = ConvTransposeOptions<2>;
using ConvTranspose3dOptions = ConvTransposeOptions<3>;

/// `weight` is (channels, out channels / groups, kernel sizes).
RETAPE_API Tensor conv_transpose1d(const Tensor& input, const Tensor& weight,
                                   const Tensor& bias = {},
                                   const ConvTranspose1dOptions& options = {});
RETAPE_API Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                                   const Tensor& bias = {},
                                   const ConvTranspose2dOptions& options = {});
RETAPE_API Tensor conv_transpose3d(const Tensor& input, const Tensor& weight,
                                   const Tensor& bias = {},
                                   const ConvTranspose3dOptions& options = {});

/// Where the patches of `unfold` and `fold` lie. The padding is zeros.
struct FoldOptions {
  Size2 dilation = 1;
  Size2 padding = 0;
  Size2 stride = 1;
};

/// Copies the patches that a convolution would read from images into columns. The result is (batch,
/// channels * kernel elements, patches).
RETAPE_API Tensor unfold(const Tensor& input, Size2 kernel_size, const FoldOptions& options = {});

/// Puts such columns back into images of `output_size`, and sums them where they overlap.
RETAPE_API Tensor fold(const Tensor& input, Size2 output_size, Size2 kernel_size,
                       const FoldOptions& options = {});

}  // namespace retape
