#include <png.h>

#include <algorithm>

#include "image/codecs.h"
#include "retape/core/fork.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

// clang-format off
#define RETAPE_LIBPNG_FUNCTIONS(F)                                                              \
  F(create_info_struct) F(create_read_struct) F(create_write_struct) F(destroy_read_struct)     \
  F(destroy_write_struct) F(get_bit_depth) F(get_channels) F(get_error_ptr) F(get_image_height) \
  F(get_image_width) F(get_rowbytes) F(get_unknown_chunks) F(read_end) F(read_info) F(read_row) \
  F(read_update_info) F(set_chunk_malloc_max) F(set_crc_action) F(set_expand) F(set_IHDR)       \
  F(set_interlace_handling) F(set_keep_unknown_chunks) F(set_read_fn) F(set_swap)               \
  F(set_user_limits) F(set_write_fn) F(write_end) F(write_info) F(write_row)
// clang-format on

/// Its functions, without "png_" before their names.
struct LibPng {
#define RETAPE_MEMBER(name) decltype(&png_##name) name;
  RETAPE_LIBPNG_FUNCTIONS(RETAPE_MEMBER)
#undef RETAPE_MEMBER
};

const LibPng& libpng() {
  const ForkDelay delay;
  static const LibPng functions = [] {
    void* library = open_codec("libpng16.so.16");
    static_assert(PNG_LIBPNG_VER_SONUM == 16);
#define RETAPE_FIND(name) \
  reinterpret_cast<decltype(&png_##name)>(codec_function(library, "png_" #name)),
    return LibPng{RETAPE_LIBPNG_FUNCTIONS(RETAPE_FIND)};
#undef RETAPE_FIND
  }();
  return functions;
}

constexpr int64_t best_deflate_ratio = 1032;
constexpr int64_t usual_chunk_limit = 8'000'000;

/// The state of reading a source, or of writing if there is none.
struct PngCodec {
  explicit PngCodec(const Source* from) : source(from) {}
  PngCodec(const PngCodec&) = delete;
  PngCodec& operator=(const PngCodec&) = delete;
  ~PngCodec() {
    if (source) {
      lib.destroy_read_struct(&png, &info, nullptr);
    } else {
      lib.destroy_write_struct(&png, &info);
    }
  }

  void create() {
    // The warnings are about chunks that no pixel depends on.
    const png_error_ptr on_warning = [](png_structp, png_const_charp) {};
    png = (source ? lib.create_read_struct : lib.create_write_struct)(PNG_LIBPNG_VER_STRING, this,
                                                                      on_error, on_warning);
    info = lib.create_info_struct(png);
    RETAPE_CHECK(info, OutOfMemory, "libpng cannot allocate its state");
    lib.set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }

  static PngCodec& of(png_structp png) {
    return *static_cast<PngCodec*>(libpng().get_error_ptr(png));
  }

  static void on_error(png_structp png, png_const_charp message) {
    PngCodec& self = of(png);
    self.guard.in_callback([&] {
      RETAPE_CHECK(!std::string_view(message).ends_with("memory"), OutOfMemory, "libpng: {}",
                   message);
      RETAPE_CHECK(self.source, IoError, "save_image: {}", message);
      self.source->reject("the PNG is damaged: {}", message);
    });
  }

  static void read(png_structp png, png_bytep into, size_t count) {
    PngCodec& self = of(png);
    self.guard.in_callback([&] { self.source->read(self.position, into, count); });
    self.position += count;
  }

  static void write(png_structp png, png_bytep bytes, size_t count) {
    PngCodec& self = of(png);
    self.guard.in_callback([&] { self.written.append(reinterpret_cast<char*>(bytes), count); });
  }

  const LibPng& lib = libpng();
  CodecGuard guard;
  png_structp png = nullptr;
  png_infop info = nullptr;
  const Source* source;
  int64_t position = 0;
  std::string written;
};

}  // namespace

Raster decode_png(const Source& source, int64_t max_pixels) {
  PngCodec codec(&source);
  const LibPng& lib = codec.lib;
  Raster raster;
  codec.guard.run([&] {
    codec.create();
    png_structp png = codec.png;
    png_infop info = codec.info;
    lib.set_read_fn(png, nullptr, PngCodec::read);
    lib.set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    lib.set_chunk_malloc_max(png, std::max(source.size(), usual_chunk_limit));
    // Text and colour profiles are skipped, since they can unpack to any size. EXIF data are kept
    // raw, since libpng's own reader of them ignores the limit.
    lib.set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    lib.set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    lib.read_info(png, info);

    const int64_t height = lib.get_image_height(png, info);
    const int64_t width = lib.get_image_width(png, info);
    check_image_size(source, height, width, max_pixels);
    const auto stored_row = static_cast<int64_t>(lib.get_rowbytes(png, info));
    if (stored_row > source.size() * best_deflate_ratio / height) {
      source.reject("the file is truncated: {} bytes cannot hold an image {} wide and {} high",
                    source.size(), width, height);
    }

    lib.set_expand(png);  // a palette, a transparent colour, and fewer bits than 8
    lib.set_swap(png);
    const int passes = lib.set_interlace_handling(png);
    lib.read_update_info(png, info);
    raster.pixels = make_empty({height, width, lib.get_channels(png, info)},
                               lib.get_bit_depth(png, info) == 16 ? int16 : uint8, Device());
    auto* rows = static_cast<png_bytep>(raster.pixels.data_ptr());
    const size_t row_bytes = lib.get_rowbytes(png, info);
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < height; ++y) lib.read_row(png, rows + y * row_bytes, nullptr);
    }
    lib.read_end(png, info);

    png_unknown_chunkp exif = nullptr;
    if (lib.get_unknown_chunks(png, info, &exif) > 0) {
      raster.orientation = exif_orientation({reinterpret_cast<char*>(exif->data), exif->size});
    }
  });
  return raster;
}

std::string encode_png(const Tensor& pixels) {
  constexpr int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  const int64_t height = pixels.size(0);
  const int64_t width = pixels.size(1);
  const int64_t channels = pixels.size(2);
  const uint8_t* rows = pixels.data_ptr<uint8_t>();
  PngCodec codec(nullptr);
  const LibPng& lib = codec.lib;
  codec.guard.run([&] {
    codec.create();
    lib.set_write_fn(codec.png, nullptr, PngCodec::write, /*flush=*/[](png_structp) {});
    lib.set_IHDR(codec.png, codec.info, width, height, 8, color_types[channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    lib.write_info(codec.png, codec.info);
    for (int64_t y = 0; y < height; ++y) lib.write_row(codec.png, rows + y * width * channels);
    lib.write_end(codec.png, nullptr);
  });
  return std::move(codec.written);
}

}  // namespace retape::detail
