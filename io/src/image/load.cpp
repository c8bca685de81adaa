#include <algorithm>

#include "image/codecs.h"
#include "retape/io/image.h"
#include "retape/ops/shaping.h"
#include "text.h"

namespace retape {
namespace {

using detail::Source;

detail::Raster decode_any_image(const Source& source, int64_t max_pixels) {
  if (source.size() == 0) source.reject("the file is empty");
  const std::string front = source.text(0, std::min<int64_t>(source.size(), 16), "its start");
  if (front.starts_with("\x89PNG")) return detail::decode_png(source, max_pixels);
  if (front.starts_with("\xff\xd8")) return detail::decode_jpeg(source, max_pixels);
  source.reject("it is not a PNG or JPEG file: it starts with {}", detail::quote(front));
}

/// For (channels, height, width). The orientations from 5 on have rows and columns swapped.
Tensor turned_upright(const Tensor& image, int orientation) {
  Tensor turned = orientation >= 5 ? image.transpose(1, 2) : image;
  switch (orientation % 4) {
    case 2: return turned.flip(2);
    case 3: return turned.flip({1, 2});
    case 0: return turned.flip(1);
    default: return turned;
  }
}

/// The weights of ITU-R BT.601 in 16 bits, with which float32 is exact for bytes.
Tensor luma_of(const Tensor& rgb) {
  constexpr double weights[] = {19595.0 / 65536, 38470.0 / 65536, 7471.0 / 65536};
  const Tensor sum = rgb.new_full({1, rgb.size(1), rgb.size(2)}, 0.5, {.dtype = float32});
  for (int64_t c = 0; c < 3; ++c) sum.add_(rgb.narrow(0, c, 1), {.alpha = weights[c]});
  return sum.to(rgb.dtype());
}

Tensor in_image_mode(const Tensor& image, ImageMode mode, int64_t white) {
  const int64_t given = image.size(0);
  const auto wanted = static_cast<int64_t>(mode);  // each mode's number is its count of channels
  if (mode == ImageMode::unchanged || wanted == given) return image;
  Tensor color = image.narrow(0, 0, given < 3 ? 1 : 3);
  if (wanted >= 3) color = color.expand({3, -1, -1});
  if (wanted < 3 && given >= 3) color = luma_of(color);
  if (wanted % 2 == 1) return color;
  return cat({color, given % 2 == 0 ? image.narrow(0, given - 1, 1)
                                    : image.new_full({1, image.size(1), image.size(2)}, white)});
}

Tensor read_image(const Source& source, const LoadImageOptions& options) {
  const DType dtype = options.dtype;
  RETAPE_CHECK(dtype == uint8 || is_floating_point(dtype), DTypeError,
               "load_image: the dtype must be uint8 or floating, got {}", dtype);
  RETAPE_CHECK(options.max_pixels > 0, ValueError,
               "load_image: max_pixels must be positive, got {}", options.max_pixels);
  auto [image, orientation] = decode_any_image(source, options.max_pixels);
  const int64_t white = image.dtype() == uint8 ? UINT8_MAX : UINT16_MAX;
  image = image.permute({2, 0, 1});
  if (white == UINT16_MAX) image = image.to(int32).bitwise_and_(white);
  if (options.apply_exif_orientation) image = turned_upright(image, orientation);
  image = in_image_mode(image, options.mode, white).contiguous();
  if (dtype != uint8) return image.to(dtype == float64 ? float64 : float32).div_(white).to(dtype);
  return white == UINT8_MAX ? image : image.add_(128).floor_divide_(257).to(uint8);
}

}  // namespace

Tensor load_image(const std::string& path, const LoadImageOptions& options) {
  return read_image(Source::file("load_image", path), options);
}

Tensor load_image_from_bytes(std::string_view bytes, const LoadImageOptions& options) {
  return read_image(Source::memory("load_image", bytes), options);
}

}  // namespace retape
