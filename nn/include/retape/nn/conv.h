#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/detail/layer.h"
#include "retape/ops/convolution.h"
#include "retape/ops/resample.h"

namespace retape::nn {

template <int N>
struct ConvOptions {
  Sizes<N> stride = 1;
  ConvPadding<N> padding = 0;
  Sizes<N> dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::constant;  ///< constant pads with zeros
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// A convolution over N spatial dims, with its weights.
template <int N>
class RETAPE_API Conv : public detail::LayerWith<retape::ConvOptions<N>>,
                        public detail::WithClone<Conv<N>> {
 public:
  Conv(int64_t in_channels, int64_t out_channels, Sizes<N> kernel_size,
       const nn::ConvOptions<N>& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  void reset_parameters();

  Tensor weight;  ///< (out_channels, in_channels / groups, kernel sizes)
  Tensor bias;    ///< (out_channels), or undefined
  PadMode padding_mode;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;
using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;
using Conv3dOptions = ConvOptions<3>;

template <int N>
struct ConvTransposeOptions {
  Sizes<N> stride = 1;
  Sizes<N> padding = 0;
  Sizes<N> output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Sizes<N> dilation = 1;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

template <int N>
class RETAPE_API ConvTranspose : public detail::LayerWith<retape::ConvTransposeOptions<N>>,
                                 public detail::WithClone<ConvTranspose<N>> {
 public:
  ConvTranspose(int64_t in_channels, int64_t out_channels, Sizes<N> kernel_size,
                const nn::ConvTransposeOptions<N>& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  /// Picks the output padding that gives the result these spatial sizes, or this whole shape.
  Tensor forward(const Tensor& input, const Shape& output_size) const;
  using detail::Layer::forward;
  using detail::Layer::operator();
  Tensor operator()(const Tensor& input, const Shape& output_size) const {
    check_callable(*this);
    return forward(input, output_size);
  }
  void reset_parameters();

  Tensor weight;  ///< (in_channels, out_channels / groups, kernel sizes)
  Tensor bias;    ///< (out_channels), or undefined
};

using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;
using ConvTranspose1dOptions = ConvTransposeOptions<1>;
using ConvTranspose2dOptions = ConvTransposeOptions<2>;
using ConvTranspose3dOptions = ConvTransposeOptions<3>;

/// rt::unfold, which copies the patches of images into columns.
struct RETAPE_API Unfold : detail::LayerWith<FoldOptions>, detail::WithClone<Unfold> {
  explicit Unfold(Size2 window, const FoldOptions& options = {});
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Size2 kernel_size;
};

/// rt::fold, which sums such columns into images.
struct RETAPE_API Fold : detail::LayerWith<FoldOptions>, detail::WithClone<Fold> {
  Fold(Size2 size, Size2 window, const FoldOptions& options = {});
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Size2 output_size;
  Size2 kernel_size;
};

}  // namespace retape::nn
