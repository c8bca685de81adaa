#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/ops/sizes.h"

// `input` is (batch, channels, spatial dims), with or without the batch.

namespace retape {

template <int N>
struct MaxPoolOptions {
  Sizes<N> stride = {};  ///< the kernel's size if not given
  Sizes<N> padding = 0;
  Sizes<N> dilation = 1;
  bool ceil_mode = false;
};

using MaxPool1dOptions = MaxPoolOptions<1>;
using MaxPool2dOptions = MaxPoolOptions<2>;
using MaxPool3dOptions = MaxPoolOptions<3>;

/// The maximum of each window.
RETAPE_API Tensor max_pool1d(const Tensor& input, Size1 kernel_size,
                             const MaxPool1dOptions& options = {});
RETAPE_API Tensor max_pool2d(const Tensor& input, Size2 kernel_size,
                             const MaxPool2dOptions& options = {});
RETAPE_API Tensor max_pool3d(const Tensor& input, Size3 kernel_size,
                             const MaxPool3dOptions& options = {});

/// With each maximum's position in its row, plane or volume.
RETAPE_API ValuesAndIndices max_pool1d_with_indices(const Tensor& input, Size1 kernel_size,
                                                    const MaxPool1dOptions& options = {});
RETAPE_API ValuesAndIndices max_pool2d_with_indices(const Tensor& input, Size2 kernel_size,
                                                    const MaxPool2dOptions& options = {});
RETAPE_API ValuesAndIndices max_pool3d_with_indices(const Tensor& input, Size3 kernel_size,
                                                    const MaxPool3dOptions& options = {});

template <int N>
struct AvgPoolOptions {
  Sizes<N> stride = {};  ///< the kernel's size if not given
  Sizes<N> padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override = {};
};

using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool2dOptions = AvgPoolOptions<2>;
using AvgPool3dOptions = AvgPoolOptions<3>;

/// The mean of each window.
RETAPE_API Tensor avg_pool1d(const Tensor& input, Size1 kernel_size,
                             const AvgPool1dOptions& options = {});
RETAPE_API Tensor avg_pool2d(const Tensor& input, Size2 kernel_size,
                             const AvgPool2dOptions& options = {});
RETAPE_API Tensor avg_pool3d(const Tensor& input, Size3 kernel_size,
                             const AvgPool3dOptions& options = {});

/// The means of as many windows as `output_size` says. Of m windows over n elements, window i
/// reaches from i * n / m, rounded down, to (i + 1) * n / m, rounded up.
RETAPE_API Tensor adaptive_avg_pool1d(const Tensor& input, Size1 output_size);
RETAPE_API Tensor adaptive_avg_pool2d(const Tensor& input, Size2 output_size);
RETAPE_API Tensor adaptive_avg_pool3d(const Tensor& input, Size3 output_size);

/// The maxima of the same windows.
RETAPE_API Tensor adaptive_max_pool1d(const Tensor& input, Size1 output_size);
RETAPE_API Tensor adaptive_max_pool2d(const Tensor& input, Size2 output_size);
RETAPE_API Tensor adaptive_max_pool3d(const Tensor& input, Size3 output_size);

/// With each maximum's position in its row, plane or volume.
RETAPE_API ValuesAndIndices adaptive_max_pool1d_with_indices(const Tensor& input,
                                                             Size1 output_size);
RETAPE_API ValuesAndIndices adaptive_max_pool2d_with_indices(const Tensor& input,
                                                             Size2 output_size);
RETAPE_API ValuesAndIndices adaptive_max_pool3d_with_indices(const Tensor& input,
                                                             Size3 output_size);

}  // namespace retape
