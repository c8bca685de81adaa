#pragma once

#include <cstdint>
#include <span>

#include "retape/nn/detail/layer.h"
#include "retape/ops/resample.h"
#include "retape/ops/sizes.h"

// Layers that change the size of the last dims.

namespace retape {
namespace detail {

struct RETAPE_API Padding : LayerWith<PadOptions> {
  Padding(std::span<const int64_t> sizes, PadMode how, const Scalar& fill = 0)
      : LayerWith({how, fill}), padding(sizes) {}
  void members(nn::Visitor& visitor) override { visitor.settings(padding); }
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Shape padding;
};

/// Python's way to print the padding and value of a ConstantPad.
RETAPE_API std::string constant_padding_repr(const Padding& layer);

}  // namespace detail

namespace nn {

// A pad takes one size for all sides, or those before and after the last dim, then the one before
// it, and so on.

template <int N>
struct RETAPE_API ConstantPad : detail::Padding, detail::WithClone<ConstantPad<N>> {
  ConstantPad(Sizes<2 * N> sizes, const Scalar& fill)
      : Padding(std::span(sizes.values), PadMode::constant, fill) {}
  std::string extra_repr() const override { return constant_padding_repr(*this); }
};

template <int N>
struct RETAPE_API ZeroPad : detail::Padding, detail::WithClone<ZeroPad<N>> {
  explicit ZeroPad(Sizes<2 * N> sizes) : Padding(std::span(sizes.values), PadMode::constant) {}
};

template <int N>
struct RETAPE_API ReflectionPad : detail::Padding, detail::WithClone<ReflectionPad<N>> {
  explicit ReflectionPad(Sizes<2 * N> sizes) : Padding(std::span(sizes.values), PadMode::reflect) {}
};

template <int N>
struct RETAPE_API ReplicationPad : detail::Padding, detail::WithClone<ReplicationPad<N>> {
  explicit ReplicationPad(Sizes<2 * N> sizes)
      : Padding(std::span(sizes.values), PadMode::replicate) {}
};

template <int N>
struct RETAPE_API CircularPad : detail::Padding, detail::WithClone<CircularPad<N>> {
  explicit CircularPad(Sizes<2 * N> sizes) : Padding(std::span(sizes.values), PadMode::circular) {}
};

using ConstantPad1d = ConstantPad<1>;
using ConstantPad2d = ConstantPad<2>;
using ConstantPad3d = ConstantPad<3>;
using ZeroPad1d = ZeroPad<1>;
using ZeroPad2d = ZeroPad<2>;
using ZeroPad3d = ZeroPad<3>;
using ReflectionPad1d = ReflectionPad<1>;
using ReflectionPad2d = ReflectionPad<2>;
using ReflectionPad3d = ReflectionPad<3>;
using ReplicationPad1d = ReplicationPad<1>;
using ReplicationPad2d = ReplicationPad<2>;
using ReplicationPad3d = ReplicationPad<3>;
using CircularPad1d = CircularPad<1>;
using CircularPad2d = CircularPad<2>;
using CircularPad3d = CircularPad<3>;

/// rt::interpolate: `Upsample({.scale_factor = {2}})`.
struct RETAPE_API Upsample : detail::LayerWith<InterpolateOptions>, detail::WithClone<Upsample> {
  using LayerWith::LayerWith;
  void members(Visitor& visitor) override { visitor.settings(scale_factor); }
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

/// rt::pixel_shuffle, which moves channels into squares of pixels.
struct RETAPE_API PixelShuffle : detail::Layer, detail::WithClone<PixelShuffle> {
  explicit PixelShuffle(int64_t factor) : upscale_factor(factor) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t upscale_factor;
};

/// rt::pixel_unshuffle, which moves squares of pixels into channels.
struct RETAPE_API PixelUnshuffle : detail::Layer, detail::WithClone<PixelUnshuffle> {
  explicit PixelUnshuffle(int64_t factor) : downscale_factor(factor) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t downscale_factor;
};

}  // namespace nn
}  // namespace retape
