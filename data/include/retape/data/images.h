#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/data/dataset.h"
#include "retape/io/image.h"
#include "retape/ops/resample.h"
#include "retape/ops/sizes.h"

// The transforms take (..., channels, height, width) on any device, and draw for each image alone.

namespace retape::data {

struct ImageFolderOptions {
  Size2 size = {};  ///< if given, each image goes through resize_and_crop
  ImageMode mode = ImageMode::rgb;
  DType dtype = uint8;  ///< as for load_image
  int64_t max_pixels = default_max_pixels;
  bool allow_empty = false;                 ///< lets a class have no image
  Callback<Tensor(Tensor)> transform = {};  ///< gets each image last
};

/// The PNG and JPEG files under a folder that has one subfolder for each class. A sample is an
/// image and the number of its class. Files are listed at once, and read when they are asked for.
class RETAPE_API ImageFolder : public Dataset {
 public:
  explicit ImageFolder(const std::string& root, const ImageFolderOptions& options = {});

  int64_t size() const override;
  Sample get(int64_t index) const override;
  /// Throws ShapeError, with two paths, if the images differ in shape.
  Batch get_batch(std::span<const int64_t> indices) const override;

  /// The names of the subfolders, sorted.
  const std::vector<std::string>& classes() const { return classes_; }
  /// Each sample's file.
  const std::vector<std::string>& paths() const { return paths_; }
  /// Each sample's place in `classes`.
  const std::vector<int64_t>& targets() const { return targets_; }
  /// The files that are no samples, except for hidden ones.
  const std::vector<std::string>& skipped() const { return skipped_; }

 private:
  ImageFolderOptions options_;
  std::vector<std::string> classes_;
  std::vector<std::string> paths_;
  std::vector<int64_t> targets_;
  std::vector<std::string> skipped_;
};

/// Takes the largest central part that has the proportions of `size`, and scales it to that size.
RETAPE_API Tensor resize_and_crop(const Tensor& images, Size2 size);

struct RandomCropOptions {
  /// One number for all sides; or left and right, then top and bottom; or left, top, right, bottom.
  Shape padding = {};
  bool pad_if_needed = false;  ///< pads an image that is still too small, and does not throw
  Scalar fill = 0;
  PadMode padding_mode = PadMode::constant;
  Generator* generator = nullptr;  ///< the default generator if null
};

/// Pads the images, and cuts a part of that height and width from a random place in each.
RETAPE_API Tensor random_crop(const Tensor& images, Size2 size, const RandomCropOptions& = {});

struct RandomFlipOptions {
  double p = 0.5;
  Generator* generator = nullptr;  ///< the default generator if null
};

/// Swaps left and right in each image with probability `p`.
RETAPE_API Tensor random_horizontal_flip(const Tensor& images, const RandomFlipOptions& = {});
/// Swaps top and bottom in each image with probability `p`.
RETAPE_API Tensor random_vertical_flip(const Tensor& images, const RandomFlipOptions& = {});

/// `(images - mean) / std` for floating images, with one number for each channel or one for all.
RETAPE_API Tensor normalize_images(const Tensor& images, const std::vector<double>& mean,
                                   const std::vector<double>& std);

}  // namespace retape::data
