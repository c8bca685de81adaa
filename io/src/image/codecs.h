#pragma once

#include <csetjmp>
#include <exception>

#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"
#include "retape/io/detail/source.h"

// libpng and libjpeg are opened on first use, so that other programs do not pay for loading them.

namespace retape::detail {

/// An image as its file has it.
struct Raster {
  /// (height, width, channels) of grey or RGB, and perhaps alpha. It is uint8, or int16 that holds
  /// unsigned numbers.
  Tensor pixels;
  int orientation = 1;  ///< as EXIF numbers them
};

Raster decode_png(const Source& source, int64_t max_pixels);
Raster decode_jpeg(const Source& source, int64_t max_pixels);

/// These take contiguous uint8 (height, width, channels) on the host.
std::string encode_png(const Tensor& pixels);
std::string encode_jpeg(const Tensor& pixels, int quality);

/// Rejects the source if its header gives a size beyond the limit.
void check_image_size(const Source& source, int64_t height, int64_t width, int64_t max_pixels);

/// From EXIF data, which starts with its byte order. It is 1 if they give none or are damaged.
int exif_orientation(std::string_view exif);

/// Throws IoError if the library is not installed, or lacks the function.
void* open_codec(const char* soname);
void* codec_function(void* library, const char* name);

/// Carries an exception from a callback out through a C library, which expects a longjmp.
class CodecGuard {
 public:
  /// A jump runs no destructor, so `calls` may have no local that needs one while it is in the
  /// library.
  void run(FunctionRef<void()> calls);
  /// Does the work of a callback. What that throws comes out of `run`.
  void in_callback(FunctionRef<void()> work);

 private:
  std::jmp_buf landing_ = {};
  std::exception_ptr error_;
};

}  // namespace retape::detail
