#include <algorithm>
#include <cmath>

#include "retape/data/images.h"
#include "retape/ops/creation.h"
#include "retape/ops/random.h"

namespace retape::data {
namespace {

void check_are_images(const char* op, const Tensor& images) {
  RETAPE_CHECK(images.dim() >= 3, ShapeError, "{}: expected (..., channels, height, width), got {}",
               op, images.shape());
}

void check_target_size(const char* op, const Tensor& images, Size2 size) {
  check_are_images(op, images);
  RETAPE_CHECK(std::min(size[0], size[1]) > 0 && std::max(size[0], size[1]) <= INT32_MAX,
               ValueError, "{}: the size must be positive and below 2^31, got {} by {}", op,
               size[0], size[1]);
}

/// The same shape with another height and width.
Shape with_image_size(const Tensor& images, int64_t height, int64_t width) {
  Shape shape = images.shape();
  shape[shape.size() - 2] = height;
  shape[shape.size() - 1] = width;
  return shape;
}

/// The shape of one number for each image, which broadcasts over it.
Shape one_for_each_image(const Tensor& images) {
  Shape shape = with_image_size(images, 1, 1);
  shape[shape.size() - 3] = 1;
  return shape;
}

/// With all leading dims as one, as the spatial ops take them.
Tensor as_image_batch(const Tensor& images) { return images.unsqueeze(0).flatten(0, -4); }

Tensor padded_for_crop(const Tensor& images, Size2 size, const RandomCropOptions& options) {
  const Shape& given = options.padding;
  RETAPE_CHECK(given.size() != 3 && given.size() <= 4 &&
                   std::ranges::all_of(given, [](int64_t n) { return n >= 0 && n <= INT32_MAX; }),
               ValueError, "random_crop: the padding is 1, 2 or 4 numbers of at least 0, got {}",
               given);
  Shape margins;  // left, right, top and bottom
  for (const int dim : {0, 1}) {
    const int64_t before = given.empty() ? 0 : given[dim % given.size()];
    const int64_t after = given.empty() ? 0 : given[(dim + 2) % given.size()];
    const int64_t lack =
        std::max<int64_t>(0, size[1 - dim] - images.size(-1 - dim) - before - after);
    RETAPE_CHECK(lack == 0 || options.pad_if_needed, ShapeError,
                 "random_crop: images of shape {} are too small for {} by {}; pad them, or set "
                 "pad_if_needed",
                 images.shape(), size[0], size[1]);
    margins.push_back(before + lack);
    margins.push_back(after + lack);
  }
  if (std::ranges::count(margins, 0) == 4) return images;
  const Tensor padded = pad(as_image_batch(images), margins, {options.padding_mode, options.fill});
  return padded.reshape(with_image_size(images, padded.size(2), padded.size(3)));
}

Tensor flip_at_random(const char* op, const Tensor& images, int64_t dim,
                      const RandomFlipOptions& options) {
  check_are_images(op, images);
  RETAPE_CHECK(options.p >= 0 && options.p <= 1, ValueError, "{}: p must lie from 0 to 1, got {}",
               op, options.p);
  const Tensor draws =
      rand(one_for_each_image(images), {options.generator, float32, images.device()});
  return images.flip(dim).where(draws.lt(options.p), images);
}

}  // namespace

Tensor resize_and_crop(const Tensor& images, Size2 size) {
  check_target_size("resize_and_crop", images, size);
  RETAPE_CHECK(images.dtype() == uint8 || images.is_floating_point(), DTypeError,
               "resize_and_crop: expected uint8 or floating values, got {}", images.dtype());
  RETAPE_CHECK(images.size(-1) > 0 && images.size(-2) > 0 && images.size(-3) > 0, ShapeError,
               "resize_and_crop: the images have no pixels, with shape {}", images.shape());
  const auto ratio = [&](int dim) {
    return static_cast<double>(images.size(dim - 2)) / static_cast<double>(size[dim]);
  };
  const double scale = std::min(ratio(0), ratio(1));
  Tensor x = as_image_batch(images);
  for (const int dim : {0, 1}) {
    const int64_t length =
        std::max<int64_t>(1, std::llround(scale * static_cast<double>(size[dim])));
    x = x.narrow(2 + dim, (x.size(2 + dim) - length) / 2, length);
  }
  if (x.size(2) != size[0] || x.size(3) != size[1]) {
    if (x.dtype() == uint8) x = x.to(float32);
    x = interpolate(
        x, {.size = {size[0], size[1]}, .mode = InterpolateMode::bilinear, .antialias = true});
    if (images.dtype() == uint8) x = x.round();
  }
  return x.to(images.dtype()).contiguous().view(with_image_size(images, size[0], size[1]));
}

Tensor random_crop(const Tensor& images, Size2 size, const RandomCropOptions& options) {
  check_target_size("random_crop", images, size);
  const Tensor padded = padded_for_crop(images, size, options);
  const Device device = images.device();
  const auto window = [&](int dim) {
    const Tensor start = randint(0, padded.size(dim - 2) - size[dim] + 1,
                                 one_for_each_image(images), {options.generator, int64, device});
    return start.add(arange(size[dim], {int64, device}));
  };
  const Tensor rows = window(0).mT();
  const Tensor places = window(1).add(rows, {.alpha = padded.size(-1)}).flatten(-2);
  const Shape shape = with_image_size(images, size[0], size[1]);
  Shape flat = shape.sublist(0, shape.size() - 2);
  flat.push_back(places.size(-1));
  return padded.flatten(-2).gather(-1, places.expand(flat)).reshape(shape);
}

Tensor random_horizontal_flip(const Tensor& images, const RandomFlipOptions& options) {
  return flip_at_random("random_horizontal_flip", images, -1, options);
}

Tensor random_vertical_flip(const Tensor& images, const RandomFlipOptions& options) {
  return flip_at_random("random_vertical_flip", images, -2, options);
}

Tensor normalize_images(const Tensor& images, const std::vector<double>& mean,
                        const std::vector<double>& std) {
  check_are_images("normalize_images", images);
  RETAPE_CHECK(images.is_floating_point(), DTypeError,
               "normalize_images: expected floating values, got {}; divide bytes by 255 first",
               images.dtype());
  RETAPE_CHECK(std::ranges::count(std, 0) == 0, ValueError, "normalize_images: std holds a zero");
  const auto by_channel = [&](const char* name, const std::vector<double>& values) {
    RETAPE_CHECK(values.size() == 1 || std::ssize(values) == images.size(-3), ShapeError,
                 "normalize_images: {} has {} numbers, but the images have shape {}", name,
                 values.size(), images.shape());
    return tensor(values, {values.size(), 1, 1}, images.options());
  };
  return images.sub(by_channel("mean", mean)).div(by_channel("std", std));
}

}  // namespace retape::data
