#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// PNG and JPEG files to and from tensors of shape (channels, height, width).

namespace retape {

/// The channels of a loaded image. `unchanged` gives the file's own, with a palette or CMYK as RGB.
enum class ImageMode : uint8_t { unchanged, gray, gray_alpha, rgb, rgb_alpha };

/// Enough for the photos of most cameras. As bytes of RGB, such an image takes 400 MB.
inline constexpr int64_t default_max_pixels = int64_t{1} << 27;

struct LoadImageOptions {
  ImageMode mode = ImageMode::unchanged;
  /// uint8, or a floating dtype for values from 0 to 1, which keeps all of a 16-bit file's levels.
  DType dtype = uint8;
  bool apply_exif_orientation = true;       ///< turns a photo upright, as viewers do
  int64_t max_pixels = default_max_pixels;  ///< a larger image is refused from its header
};

/// Reads a PNG or JPEG file, told from its content, into a contiguous CPU tensor. Throws IoError,
/// with the path and the reason, if it is missing, damaged or too large.
RETAPE_API Tensor load_image(const std::string& path, const LoadImageOptions& options = {});
/// The same, with memory in place of the file.
RETAPE_API Tensor load_image_from_bytes(std::string_view bytes, const LoadImageOptions& = {});

/// The formats that save_image writes.
enum class ImageFormat : uint8_t { png, jpeg };

/// The format that a path's ending stands for, in any case: .png, or .jpg, .jpeg, .jpe and .jfif.
RETAPE_API std::optional<ImageFormat> image_format_of(std::string_view path);

struct SaveImageOptions {
  /// If not given, the path's ending decides. Bytes in memory are then a PNG.
  std::optional<ImageFormat> format = {};
  std::optional<int64_t> quality = {};  ///< of a JPEG only, from 1 to 100; 75 if not given
};

/// Writes (height, width) or (1 to 4 channels, height, width), or a batch of those as a grid. It
/// takes uint8, bool, or floating values from 0 to 1. The file is written as by write_file.
RETAPE_API void save_image(const Tensor& image, const std::string& path,
                           const SaveImageOptions& options = {});
/// The same, with memory in place of the file.
[[nodiscard]] RETAPE_API std::string save_image_to_bytes(const Tensor& image,
                                                         const SaveImageOptions& options = {});

/// The values that stand for black and white.
struct ValueRange {
  double low;
  double high;
};

struct MakeGridOptions {
  int64_t nrow = 8;  ///< images in a row
  int64_t padding = 2;
  bool normalize = false;                      ///< maps the range of the values to 0 and 1
  std::optional<ValueRange> value_range = {};  ///< the least and greatest value if not given
  bool scale_each = false;                     ///< takes that range for each image alone
  double pad_value = 0;
};

/// Lays (images, channels, height, width) side by side as one image, without history. Grey becomes
/// three channels, and a single image gets no padding.
RETAPE_API Tensor make_grid(const Tensor& images, const MakeGridOptions& options = {});

}  // namespace retape
