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
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;

struct RETAPE_API AdaptiveAvgPool2d : detail::Layer, detail::WithClone<AdaptiveAvgPool2d> {
  explicit AdaptiveAvgPool2d(Size2 size) : output_size(size) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Size2 output_size;
};

}  // namespace retape::nn
