#include "png.h"

#include <retape/io/write_file.h>
#include <zlib.h>

namespace rt = retape;
using namespace std::string_literals;

namespace {

std::string big_endian(uint64_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string chunk(const std::string& type, const std::string& content) {
  const std::string body = type + content;
  return big_endian(content.size()) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

std::string deflated(const std::vector<uint8_t>& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, bytes.data(), bytes.size()) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  return packed.substr(0, size);
}

}  // namespace

void save_png(const rt::Tensor& picture, const std::string& path) {
  // Each row starts with a zero, which says that it is not filtered.
  const rt::Tensor rows = rt::pad((picture.clamp(0, 1) * 255).round(), {1, 0});
  const std::string eight_bit_grey = "\x08\0\0\0\0"s;
  const std::string header =
      big_endian(picture.size(1)) + big_endian(picture.size(0)) + eight_bit_grey;
  rt::write_file(path, "\x89PNG\r\n\x1a\n" + chunk("IHDR", header) +
                           chunk("IDAT", deflated(rows.to_vector<uint8_t>())) + chunk("IEND", ""));
}
