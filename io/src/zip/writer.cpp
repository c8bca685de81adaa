#include "zip/writer.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "text.h"

namespace retape::detail {
namespace {

constexpr size_t longest_name = 0xffff;
constexpr uint16_t first_day_of_1980 = 1U << 5U | 1U;
constexpr uint32_t deflate_level = 6;  // zlib's default; libzip's is the slow 9

zip_buffer_fragment_t fragment(std::string_view bytes) {
  return {reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
}

}  // namespace

ZipWriter::ZipWriter(Sink& sink, bool compress)
    : sink_(sink), compress_(compress), stream_(sink), archive_(stream_.open()) {
  RETAPE_CHECK(archive_, OutOfMemory, "save: libzip cannot allocate an archive");
}

void ZipWriter::check(bool succeeded) const {
  stream_.rethrow();
  RETAPE_CHECK(succeeded, IoError, "save: libzip failed: {}", libzip().strerror(archive_.get()));
}

void ZipWriter::add(const std::string& name, std::string text, const Tensor& tensor) {
  RETAPE_CHECK(name.size() <= longest_name && name.find('\0') == std::string::npos, ValueError,
               "save: a name in a ZIP archive has no NUL and at most {} bytes, got {}",
               longest_name, quote(name));
  Content& content = contents_.emplace_back(Content{std::move(text), std::nullopt});
  std::vector<zip_buffer_fragment_t> parts = {
      fragment(content.text),
      fragment(tensor.defined() ? content.elements.emplace(tensor).bytes() : "")};
  const uint64_t size = parts[0].length + parts[1].length;
  // libzip 1.7 reads out of bounds after an empty fragment.
  std::erase_if(parts, [](const auto& part) { return part.length == 0; });

  // libzip would take such a name for another encoding, and change it.
  RETAPE_CHECK(std::ranges::none_of(name, [](char c) { return c >= 0 && c < ' '; }), ValueError,
               "save: the name {} has a control character, which a ZIP archive cannot hold",
               quote(name));
  const LibZip& zip = libzip();
  zip_source_t* bytes = zip.source_buffer_fragment(archive_.get(), parts.data(), parts.size(), 0);
  check(bytes != nullptr);
  const int64_t index = zip.file_add(archive_.get(), name.c_str(), bytes, ZIP_FL_ENC_GUESS);
  if (index < 0) zip.source_free(bytes);
  check(index >= 0);
  check(zip.file_set_dostime(archive_.get(), index, 0, first_day_of_1980, 0) == 0);
  check(zip.set_file_compression(archive_.get(), index, compress_ ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 compress_ ? deflate_level : 0) == 0);
  if (!compress_) align(index, name.size(), size);
}

// Pads a file's header so that its bytes start at a multiple of 64, for readers that map them.
void ZipWriter::align(uint64_t index, size_t name_bytes, uint64_t bytes) {
  constexpr uint64_t alignment = 64, header = 30, zip64_field = 20, empty_field = 4;
  constexpr uint16_t padding_id = 0x4246;  // as in PyTorch's files
  constexpr uint8_t zeros[alignment] = {};
  end_ += header + name_bytes + (bytes >= UINT32_MAX ? zip64_field : 0) + empty_field;
  const uint64_t gap = -end_ % alignment;
  check(libzip().file_extra_field_set(archive_.get(), index, padding_id, ZIP_EXTRA_FIELD_NEW, zeros,
                                      gap, ZIP_FL_LOCAL) == 0);
  end_ += gap + bytes;
}

void ZipWriter::finish(const std::string& comment) {
  // libzip would write nothing for an archive of no files, which is just its end record.
  if (contents_.empty()) {
    return sink_.append("PK\5\6" + std::string(16, '\0') + to_little_endian(comment.size(), 2) +
                        comment);
  }
  check(libzip().set_archive_comment(archive_.get(), comment.c_str(), comment.size()) == 0);
  const bool closed = libzip().close(archive_.get()) == 0;
  if (closed) std::ignore = archive_.release();
  check(closed);
}

}  // namespace retape::detail
