#include <algorithm>
#include <cstdio>
#include <vector>

// These need <cstdio> before them, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "image/codecs.h"
#include "retape/core/fork.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

// clang-format off
#define RETAPE_LIBJPEG_FUNCTIONS(F)                                                             \
  F(CreateCompress) F(CreateDecompress) F(destroy) F(finish_compress) F(finish_decompress)      \
  F(read_header) F(read_scanlines) F(resync_to_restart) F(set_defaults) F(set_marker_processor) \
  F(set_quality) F(start_compress) F(start_decompress) F(std_error) F(write_scanlines)
// clang-format on

/// Its functions, without "jpeg_" before their names.
struct LibJpeg {
#define RETAPE_MEMBER(name) decltype(&jpeg_##name) name;
  RETAPE_LIBJPEG_FUNCTIONS(RETAPE_MEMBER)
#undef RETAPE_MEMBER
};

const LibJpeg& libjpeg() {
  const ForkDelay delay;
  static const LibJpeg functions = [] {
    // The layout of its structs differs between versions, so only that of the header will do.
    constexpr int version = JPEG_LIB_VERSION == 62 ? 62 : JPEG_LIB_VERSION / 10;
    void* library = open_codec(fmt::format("libjpeg.so.{}", version).c_str());
#define RETAPE_FIND(name) \
  reinterpret_cast<decltype(&jpeg_##name)>(codec_function(library, "jpeg_" #name)),
    return LibJpeg{RETAPE_LIBJPEG_FUNCTIONS(RETAPE_FIND)};
#undef RETAPE_FIND
  }();
  return functions;
}

// Encoders write about ten. Each takes a pass over the image, however few bytes it has.
constexpr int max_jpeg_scans = 100;

/// The state of reading a source, or of writing if there is none.
struct JpegCodec {
  explicit JpegCodec(const Source* from) : source(from) {
    lib.std_error(&errors);
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    reader.err = writer.err = &errors;
    reader.client_data = writer.client_data = this;
  }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() {
    lib.destroy(reinterpret_cast<j_common_ptr>(&reader));
    lib.destroy(reinterpret_cast<j_common_ptr>(&writer));
  }

  static JpegCodec& of(auto* state) { return *static_cast<JpegCodec*>(state->client_data); }

  static void on_error(j_common_ptr state) {
    JpegCodec& self = of(state);
    char text[JMSG_LENGTH_MAX];
    self.errors.format_message(state, text);
    const char* message = text;
    self.guard.in_callback([&] {
      RETAPE_CHECK(self.errors.msg_code != JERR_OUT_OF_MEMORY, OutOfMemory, "libjpeg: {}", message);
      RETAPE_CHECK(self.source, IoError, "save_image: {}", message);
      self.source->reject("the JPEG is damaged, or of a kind that libjpeg does not read: {}",
                          message);
    });
  }

  /// libjpeg only warns of most damage, and makes up the pixels.
  static void on_message(j_common_ptr state, int level) {
    if (level < 0 && !of(state).is_warning_harmless()) on_error(state);
  }

  bool is_warning_harmless() const {
    if (errors.msg_code != JWRN_EXTRANEOUS_DATA) {
      return errors.msg_code == JWRN_JFIF_MAJOR || errors.msg_code == JWRN_NOT_SEQUENTIAL;
    }
    // Cameras pad a scan with zeros. Anything else that is left over shows that it was misread.
    const JOCTET* end = input.next_input_byte;
    const int64_t count = std::min<int64_t>(errors.msg_parm.i[0], end - buffer.data());
    return reader.input_scan_number == 0 || std::count(end - count, end, 0) == count;
  }

  static void count_scans(j_common_ptr state) {
    JpegCodec& self = of(state);
    if (self.reader.input_scan_number <= max_jpeg_scans) return;
    self.guard.in_callback(
        [&] { self.source->reject("the JPEG has more than {} scans", max_jpeg_scans); });
  }

  static boolean fill_input(j_decompress_ptr state) {
    JpegCodec& self = of(state);
    // Asking for a byte beyond the end reports the file as truncated.
    const int64_t count =
        std::clamp<int64_t>(self.source->size() - self.position, 1, std::ssize(self.buffer));
    self.guard.in_callback([&] { self.source->read(self.position, self.buffer.data(), count); });
    self.position += count;
    self.input.next_input_byte = self.buffer.data();
    self.input.bytes_in_buffer = count;
    return TRUE;
  }

  int next_byte() {
    if (input.bytes_in_buffer == 0) fill_input(&reader);
    --input.bytes_in_buffer;
    return *input.next_input_byte++;
  }

  static void skip_input(j_decompress_ptr state, long count) {
    for (; count > 0; --count) of(state).next_byte();
  }

  /// An APP1 segment, of which the first that holds EXIF data counts.
  static boolean read_app1(j_decompress_ptr state) {
    constexpr std::string_view exif_start("Exif\0\0", 6);
    JpegCodec& self = of(state);
    const int high = self.next_byte();
    const int length = std::max(0, 256 * high + self.next_byte() - 2);
    self.guard.in_callback([&] { self.bytes.resize(length); });
    for (char& byte : self.bytes) byte = static_cast<char>(self.next_byte());
    if (self.orientation == 0 && self.bytes.starts_with(exif_start)) {
      self.orientation = exif_orientation(std::string_view(self.bytes).substr(exif_start.size()));
    }
    return TRUE;
  }

  static void begin_output(j_compress_ptr state) {
    JpegCodec& self = of(state);
    self.output.next_output_byte = self.buffer.data();
    self.output.free_in_buffer = self.buffer.size();
  }

  void keep_output(size_t count) {
    guard.in_callback([&] { bytes.append(reinterpret_cast<char*>(buffer.data()), count); });
    begin_output(&writer);
  }

  static boolean drain_output(j_compress_ptr state) {
    of(state).keep_output(of(state).buffer.size());
    return TRUE;
  }

  static void end_output(j_compress_ptr state) {
    of(state).keep_output(of(state).buffer.size() - state->dest->free_in_buffer);
  }

  const LibJpeg& lib = libjpeg();
  CodecGuard guard;
  jpeg_error_mgr errors = {};
  jpeg_decompress_struct reader = {};
  jpeg_compress_struct writer = {};
  jpeg_progress_mgr progress = {count_scans, 0, 0, 0, 0};
  jpeg_source_mgr input = {nullptr,
                           0,
                           [](j_decompress_ptr) {},
                           fill_input,
                           skip_input,
                           lib.resync_to_restart,
                           [](j_decompress_ptr) {}};
  jpeg_destination_mgr output = {nullptr, 0, begin_output, drain_output, end_output};
  const Source* source;
  int64_t position = 0;
  std::vector<JOCTET> buffer = std::vector<JOCTET>(1 << 16);
  std::string bytes;    ///< a segment that is read, or the file that is written
  int orientation = 0;  ///< 0 until EXIF data are found
};

/// The inks are stored inverted, as Photoshop began to and all others do, so 255 is white paper.
void inks_to_rgb(const std::vector<JSAMPLE>& inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (size_t c = 0; c < 3; ++c) *rgb++ = (inks[i + c] * inks[i + 3] + 127) / 255;
  }
}

}  // namespace

Raster decode_jpeg(const Source& source, int64_t max_pixels) {
  JpegCodec codec(&source);
  const LibJpeg& lib = codec.lib;
  jpeg_decompress_struct& reader = codec.reader;
  Tensor pixels;
  std::vector<JSAMPLE> inks;
  codec.guard.run([&] {
    lib.CreateDecompress(&reader, JPEG_LIB_VERSION, sizeof(reader));
    reader.src = &codec.input;
    reader.progress = &codec.progress;
    lib.set_marker_processor(&reader, JPEG_APP0 + 1, JpegCodec::read_app1);
    lib.read_header(&reader, TRUE);
    const int64_t height = reader.image_height;
    const int64_t width = reader.image_width;
    check_image_size(source, height, width, max_pixels);
    if (reader.out_color_space == JCS_UNKNOWN) {
      source.reject("the JPEG has {} components, which are no colours", reader.num_components);
    }

    lib.start_decompress(&reader);
    if (reader.out_color_space == JCS_CMYK) inks.resize(4 * width);
    const int64_t channels = std::min(reader.output_components, 3);
    pixels = make_empty({height, width, channels}, uint8, Device());
    uint8_t* row = pixels.data_ptr<uint8_t>();
    for (int64_t y = 0; y < height; ++y, row += width * channels) {
      JSAMPROW into = inks.empty() ? row : inks.data();
      lib.read_scanlines(&reader, &into, 1);
      inks_to_rgb(inks, row);
    }
    lib.finish_decompress(&reader);
  });
  return {pixels, std::max(codec.orientation, 1)};
}

std::string encode_jpeg(const Tensor& pixels, int quality) {
  const int64_t height = pixels.size(0);
  const int64_t width = pixels.size(1);
  const int64_t channels = pixels.size(2);
  uint8_t* rows = pixels.data_ptr<uint8_t>();
  JpegCodec codec(nullptr);
  const LibJpeg& lib = codec.lib;
  jpeg_compress_struct& writer = codec.writer;
  codec.guard.run([&] {
    lib.CreateCompress(&writer, JPEG_LIB_VERSION, sizeof(writer));
    writer.dest = &codec.output;
    writer.image_height = height;
    writer.image_width = width;
    writer.input_components = static_cast<int>(channels);
    writer.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    lib.set_defaults(&writer);
    lib.set_quality(&writer, quality, /*force_baseline=*/TRUE);
    lib.start_compress(&writer, TRUE);
    for (int64_t y = 0; y < height; ++y) {
      JSAMPROW row = rows + y * width * channels;
      lib.write_scanlines(&writer, &row, 1);
    }
    lib.finish_compress(&writer);
  });
  return std::move(codec.bytes);
}

}  // namespace retape::detail
