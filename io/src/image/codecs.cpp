#include "image/codecs.h"

#include <dlfcn.h>

namespace retape::detail {

void check_image_size(const Source& source, int64_t height, int64_t width, int64_t max_pixels) {
  if (height * width > max_pixels) {
    source.reject("the image is too large: it is {} wide and {} high, and max_pixels is {}", width,
                  height, max_pixels);
  }
}

// The data are a TIFF file. Its first directory is a count, and entries that each hold a tag, a
// type, a count and a value.
int exif_orientation(std::string_view exif) {
  constexpr size_t entry_bytes = 12;
  constexpr size_t orientation_tag = 0x112;
  constexpr size_t long_type = 4;
  const bool is_big_endian = exif.starts_with("MM");
  if (!is_big_endian && !exif.starts_with("II")) return 1;
  const auto number = [&](size_t at, size_t width) {
    size_t value = 0;
    if (at + width > exif.size()) return value;
    for (size_t i = 0; i < width; ++i) {
      value = value << 8U | static_cast<uint8_t>(exif[at + (is_big_endian ? i : width - 1 - i)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_bytes;
    if (number(entry, 2) != orientation_tag) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

void* open_codec(const char* soname) {
  void* library = dlopen(soname, RTLD_NOW);
  RETAPE_CHECK(library, IoError, "load_image and save_image need {}: {}", soname, dlerror());
  return library;
}

void* codec_function(void* library, const char* name) {
  void* function = dlsym(library, name);
  RETAPE_CHECK(function, IoError, "load_image and save_image need {}: {}", name, dlerror());
  return function;
}

void CodecGuard::run(FunctionRef<void()> calls) {
  if (setjmp(landing_) != 0) std::rethrow_exception(error_);
  calls();
}

void CodecGuard::in_callback(FunctionRef<void()> work) {
  try {
    return work();
  } catch (...) {
    error_ = std::current_exception();
  }
  std::longjmp(landing_, 1);
}

}  // namespace retape::detail
