#pragma once

#include "retape/nn/detail/layer.h"
#include "retape/ops/pooling.h"

namespace retape::nn {

template <int N>
struct RETAPE_API MaxPool : detail::LayerWith<MaxPoolOptions<N>>, detail::WithClone<MaxPool<N>> {
  explicit MaxPool(Sizes<N> window, const MaxPoolOptions<N>& options = {})
      : detail::LayerWith<MaxPoolOptions<N>>(options), kernel_size(window) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Sizes<N> kernel_size;
};

template <int N>
struct RETAPE_API AvgPool : detail::LayerWith<AvgPoolOptions<N>>, detail::WithClone<AvgPool<N>> {
  explicit AvgPool(Sizes<N> window, const AvgPoolOptions<N>& options = {})
      : detail::LayerWith<AvgPoolOptions<N>>(options), kernel_size(window) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Sizes<N> kernel_size;
};

using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;

/// The means of as many windows as `output_size` says.
template <int N>
struct RETAPE_API AdaptiveAvgPool : detail::Layer, detail::WithClone<AdaptiveAvgPool<N>> {
  explicit AdaptiveAvgPool(Sizes<N> size) : output_size(size) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Sizes<N> output_size;
};

/// The maxima of as many windows as `output_size` says.
template <int N>
struct RETAPE_API AdaptiveMaxPool : detail::Layer, detail::WithClone<AdaptiveMaxPool<N>> {
  explicit AdaptiveMaxPool(Sizes<N> size) : output_size(size) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Sizes<N> output_size;
};

using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;
using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;

}  // namespace retape::nn
