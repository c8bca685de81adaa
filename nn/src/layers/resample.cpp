#include "retape/nn/resample.h"

#include "repr.h"

namespace retape {
namespace detail {

std::string Padding::extra_repr() const { return tuple(padding); }

Tensor Padding::forward(const Tensor& input) const { return pad(input, padding, *this); }

std::string constant_padding_repr(const Padding& layer) {
  return fmt::format("padding={}, value={}", tuple(layer.padding), repr(layer.value.to<double>()));
}

}  // namespace detail

namespace nn {

std::string Upsample::extra_repr() const {
  constexpr const char* modes[] = {"nearest",   "nearest-exact", "linear",  "bilinear",
                                   "trilinear", "bicubic",       "lanczos", "area"};
  std::string given;
  for (const double factor : scale_factor)
    given += (given.empty() ? "" : ", ") + detail::repr(factor);
  if (scale_factor.size() > 1) given = fmt::format("({})", given);
  if (given.empty()) given = size.size() == 1 ? std::to_string(size[0]) : detail::tuple(size);
  return fmt::format("{}={}, mode='{}'{}", scale_factor.empty() ? "size" : "scale_factor", given,
                     modes[static_cast<int>(mode)],
                     detail::shown_if(antialias, "antialias", "True"));
}

Tensor Upsample::forward(const Tensor& input) const { return interpolate(input, *this); }

std::string PixelShuffle::extra_repr() const {
  return fmt::format("upscale_factor={}", upscale_factor);
}

Tensor PixelShuffle::forward(const Tensor& input) const {
  return pixel_shuffle(input, upscale_factor);
}

std::string PixelUnshuffle::extra_repr() const {
  return fmt::format("downscale_factor={}", downscale_factor);
}

Tensor PixelUnshuffle::forward(const Tensor& input) const {
  return pixel_unshuffle(input, downscale_factor);
}

}  // namespace nn
}  // namespace retape
