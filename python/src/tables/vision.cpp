// What retape/vision.py calls. A path comes as bytes.

#include "retape/data/images.h"
#include "table.h"

namespace retape::python {
namespace {

Size2 image_size_in(const Shape& size) {
  RETAPE_CHECK(size.size() == 1 || size.size() == 2, ValueError,
               "size: expected one number, or a height and a width, got {}", size);
  return {size[0], size[size.size() - 1]};
}

std::string_view view_of_bytes(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

nb::list list_of_bytes(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(nb::bytes(text.data(), text.size()));
  return list;
}

Tensor load_image_file(nb::handle path_or_data, bool is_path, std::string_view mode, DType dtype,
                       bool apply_exif_orientation, MaybeInt max_pixels) {
  const LoadImageOptions options = {
      static_cast<ImageMode>(
          position_of("mode", mode, {"unchanged", "gray", "gray_alpha", "rgb", "rgb_alpha"})),
      dtype, apply_exif_orientation, max_pixels.value_or(default_max_pixels)};
  const std::string_view given = view_of_bytes(path_or_data);
  const WithoutGil scope(true);
  return is_path ? load_image(std::string(given), options) : load_image_from_bytes(given, options);
}

/// To bytes if the path is None.
nb::object save_image_file(In image, nb::handle path, MaybeText format, MaybeInt quality) {
  SaveImageOptions options = {.quality = quality};
  if (format) {
    options.format = position_of("format", *format, {"png", "jpeg", "jpg"}) == 0
                         ? ImageFormat::png
                         : ImageFormat::jpeg;
  }
  const bool to_bytes = path.is_none();
  std::string text(to_bytes ? "" : view_of_bytes(path));
  {
    const WithoutGil scope(true);
    if (to_bytes) {
      text = save_image_to_bytes(image, options);
    } else {
      save_image(image, text, options);
    }
  }
  return to_bytes ? nb::object(nb::bytes(text.data(), text.size())) : nb::none();
}

nb::object list_image_folder(nb::handle root, bool allow_empty) {
  const std::string path(view_of_bytes(root));
  const data::ImageFolder folder = [&] {
    const WithoutGil scope(true);
    return data::ImageFolder(path, {.allow_empty = allow_empty});
  }();
  return nb::make_tuple(list_of_bytes(folder.classes()), list_of_bytes(folder.paths()),
                        to_python(IntTuple{folder.targets()}), list_of_bytes(folder.skipped()));
}

Tensor grid_of_images(In images, int64_t nrow, int64_t padding, bool normalize, MaybeFloat low,
                      MaybeFloat high, bool scale_each, double pad_value) {
  MakeGridOptions options = {nrow, padding, normalize, {}, scale_each, pad_value};
  if (low && high) options.value_range = {*low, *high};
  return make_grid(images, options);
}

Tensor crop_at_random(In images, const Shape& size, const MaybeDims& padding, bool pad_if_needed,
                      const Scalar& fill, std::string_view padding_mode, Generator* generator) {
  const auto mode = static_cast<PadMode>(
      position_of("padding_mode", padding_mode, {"constant", "reflect", "edge", "circular"}));
  return data::random_crop(images, image_size_in(size),
                           {padding, pad_if_needed, fill, mode, generator});
}

Tensor normalize_by_channel(In images, nb::handle mean, nb::handle std) {
  const auto numbers = [](nb::handle sequence, const char* name) {
    std::vector<double> values;
    for (const nb::handle item : sequence) values.push_back(value_of<double>(item, name));
    return values;
  };
  const std::vector<double> means = numbers(mean, "a mean");
  const std::vector<double> deviations = numbers(std, "a std");
  const WithoutGil scope(is_large(images));
  return data::normalize_images(images, means, deviations);
}

}  // namespace

void bind_vision(const Table& table) {
  const Table vision = table.submodule("_vision");
  const Table files = vision.with_host_effect("reads or writes a file");
  files.function(
      "load_image(path_or_data, is_path, mode, dtype, apply_exif_orientation, max_pixels)",
      load_image_file);
  files.function("save_image(image, path, format, quality)", save_image_file);
  files.function("list_folder(root, allow_empty)", list_image_folder);
  vision.function("make_grid(tensor, nrow, padding, normalize, low, high, scale_each, pad_value)",
                  grid_of_images);
  vision.function("resize_and_crop(images, size)", [](In images, const Shape& size) {
    return data::resize_and_crop(images, image_size_in(size));
  });
  vision.function(
      "random_crop(images, size, padding=None, pad_if_needed=False, fill=0, "
      "padding_mode='constant', *, generator=None)",
      crop_at_random);
  vision.function("random_horizontal_flip(images, p, *, generator)", data::random_horizontal_flip);
  vision.function("random_vertical_flip(images, p, *, generator)", data::random_vertical_flip);
  vision.function("normalize(tensor, mean, std)", normalize_by_channel);
}

}  // namespace retape::python
