#include <algorithm>

#include "image/codecs.h"
#include "retape/io/image.h"
#include "text.h"
#include "write_bytes.h"

namespace retape {
namespace {

constexpr int64_t largest_jpeg_side = 65500;

/// uint8 (height, width, channels) on the host.
Tensor pixels_to_encode(const Tensor& given) {
  RETAPE_CHECK(given.dtype() == uint8 || given.dtype() == bool_ || given.is_floating_point(),
               DTypeError, "save_image: expected uint8, bool or floating values, got {}",
               given.dtype());
  RETAPE_CHECK(given.dim() >= 2 && given.dim() <= 4 && given.numel() > 0 &&
                   (given.dim() == 2 || given.size(-3) <= 4),
               ShapeError,
               "save_image: expected (height, width), or (channels, height, width) with 1 to 4 "
               "channels, or a batch of those, and not empty; got {}",
               given.shape());
  Tensor image = given.detach();
  if (image.dtype() != uint8) {
    image = image.to(float32).nan_to_num().clamp_(0, 1).mul_(255).add_(0.5).to(uint8);
  }
  if (image.dim() == 4) image = make_grid(image);
  if (image.dim() == 2) image = image.unsqueeze(0);
  return detail::read_on_host(image.permute({1, 2, 0}).contiguous());
}

}  // namespace

std::optional<ImageFormat> image_format_of(std::string_view path) {
  const std::string ending = detail::lowercase(path.substr(std::min(path.rfind('.'), path.size())));
  if (ending == ".png") return ImageFormat::png;
  for (const char* jpeg : {".jpg", ".jpeg", ".jpe", ".jfif"}) {
    if (ending == jpeg) return ImageFormat::jpeg;
  }
  return std::nullopt;
}

std::string save_image_to_bytes(const Tensor& image, const SaveImageOptions& options) {
  const Tensor pixels = pixels_to_encode(image);
  const int64_t side = std::max(pixels.size(0), pixels.size(1));
  if (options.format != ImageFormat::jpeg) {
    RETAPE_CHECK(!options.quality, ValueError, "save_image: only a JPEG has a quality");
    RETAPE_CHECK(side <= INT32_MAX, ShapeError, "save_image: no PNG has a side of {}", side);
    return detail::encode_png(pixels);
  }
  const int64_t quality = options.quality.value_or(75);
  RETAPE_CHECK(quality >= 1 && quality <= 100, ValueError,
               "save_image: the quality goes from 1 to 100, got {}", quality);
  RETAPE_CHECK(pixels.size(2) % 2 == 1, ShapeError,
               "save_image: a JPEG has no alpha, so it takes 1 or 3 channels, got {}",
               pixels.size(2));
  RETAPE_CHECK(side <= largest_jpeg_side, ShapeError,
               "save_image: a JPEG's sides are at most {}, got {}", largest_jpeg_side, side);
  return detail::encode_jpeg(pixels, static_cast<int>(quality));
}

void save_image(const Tensor& image, const std::string& path, const SaveImageOptions& options) {
  const auto format = options.format ? options.format : image_format_of(path);
  RETAPE_CHECK(format, ValueError,
               "save_image: {}: the path must end in .png, .jpg or .jpeg, or a format be given",
               path);
  detail::write_bytes("save_image", path, save_image_to_bytes(image, {format, options.quality}));
}

}  // namespace retape
