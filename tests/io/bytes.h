#pragma once

#include <zlib.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace retape::testing {

inline std::string little_endian(uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

inline std::string gzipped(std::string plain) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("zlib cannot pack the bytes");
  return packed;
}

struct ZipFile {
  std::string name;
  std::string bytes;  ///< as they lie in the archive
  int method = 0;
  std::optional<uint64_t> claimed_size = {};
  int flags = 0;
};

/// An archive built field by field, with every size in a ZIP64 record.
inline std::string zipped(const std::vector<ZipFile>& files) {
  const auto le = little_endian;
  std::string body;
  std::string directory;
  for (const auto& [name, bytes, method, claimed_size, flags] : files) {
    const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const std::string sizes = le(claimed_size.value_or(bytes.size()), 8) + le(bytes.size(), 8);
    const std::string common = le(45, 2) + le(flags, 2) + le(method, 2) + le(0, 4) +
                               le(checksum, 4) + le(UINT64_MAX, 8) + le(name.size(), 2);
    directory += "PK\1\2" + le(45, 2) + common + le(28, 2) + le(0, 6) + le(0, 4) +
                 le(UINT32_MAX, 4) + name + le(1, 2) + le(24, 2) + sizes + le(body.size(), 8);
    body += "PK\3\4" + common + le(20, 2) + name + le(1, 2) + le(16, 2) + sizes + bytes;
  }
  const std::string count = le(files.size(), 8);
  return body + directory + "PK\6\6" + le(44, 8) + le(45, 2) + le(45, 2) + le(0, 8) + count +
         count + le(directory.size(), 8) + le(body.size(), 8) + "PK\6\7" + le(0, 4) +
         le(body.size() + directory.size(), 8) + le(1, 4) + "PK\5\6" + le(0, 4) +
         le(UINT64_MAX, 8) + le(UINT32_MAX, 4) + le(0, 2);
}

}  // namespace retape::testing
