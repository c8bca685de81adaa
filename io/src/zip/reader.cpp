#include "zip/reader.h"

#include <algorithm>

#include "elements.h"
#include "text.h"

namespace retape::detail {

ZipReader::ZipReader(const Source& source)
    : source_(source), stream_(source), archive_(stream_.open()) {
  if (!archive_) source.reject("the file is truncated or damaged: it has no sound ZIP directory");
  const int64_t count = libzip().get_num_entries(archive_.get(), 0);
  for (int64_t index = 0; index < count; ++index) {
    zip_stat_t entry = {};
    check(libzip().stat_index(archive_.get(), index, 0, &entry) == 0, "its directory");
    add(entry);
  }
}

void ZipReader::check(bool succeeded, std::string_view what) const {
  stream_.rethrow();
  if (!succeeded) source_.reject("the ZIP archive is damaged in {}", what);
}

void ZipReader::add(const zip_stat_t& entry) {
  std::string name = entry.name;
  if (name.ends_with('/') && entry.size == 0) return;
  const bool stored = entry.comp_method == ZIP_CM_STORE;
  if (entry.encryption_method != ZIP_EM_NONE) source_.reject("{} is encrypted", quote(name));
  if (!stored && entry.comp_method != ZIP_CM_DEFLATE) {
    source_.reject("{} is packed by ZIP's method {}, and only deflate is read", quote(name),
                   entry.comp_method);
  }
  // The packed sizes must fit in the archive together. Files that shared their bytes could
  // otherwise unpack to any multiple of the archive's size.
  check(entry.comp_size <= source_.size() - packed_bytes_ &&
            (stored ? entry.size == entry.comp_size : entry.size <= INT64_MAX),
        "the size of " + quote(name));
  packed_bytes_ += entry.comp_size;
  if (!entries_.emplace(name, entry).second) source_.reject("it has {} twice", quote(name));
  names_.push_back(std::move(name));
}

std::string ZipReader::comment() const {
  int length = 0;
  const char* text = libzip().get_archive_comment(archive_.get(), &length, ZIP_FL_ENC_RAW);
  return text ? std::string(text, length) : "";
}

Ref<Storage> ZipReader::read(const std::string& name, int64_t limit) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) source_.reject("the archive lacks {}", quote(name));
  const zip_stat_t& entry = found->second;
  const auto size = static_cast<int64_t>(entry.size);
  if (size > limit)
    source_.reject("{} has {} bytes, and the limit is {}", quote(name), size, limit);
  const std::unique_ptr<zip_file_t, ZipRelease> file(
      libzip().fopen_index(archive_.get(), entry.index, 0));
  check(file != nullptr, "the header of " + quote(name));

  const auto unpack = [&](void* into, size_t wanted) -> size_t {
    return std::max<int64_t>(libzip().fread(file.get(), into, wanted), 0);
  };
  Ref<Storage> bytes;
  int64_t filled = 0;
  if (entry.comp_method == ZIP_CM_STORE) {
    bytes = Storage::allocate(size, Device());
    filled = static_cast<int64_t>(unpack(bytes->data(), size));
  } else {
    bytes = read_growing(size, filled, unpack);
  }
  check(filled == size, quote(name) + ", which does not unpack to its size");
  // Meeting the end verifies the checksum. PyTorch writes zero when it is told to compute none.
  char beyond = 0;
  check(entry.crc == 0 || libzip().fread(file.get(), &beyond, 1) == 0,
        quote(name) + ", which does not match its checksum");
  return bytes;
}

}  // namespace retape::detail
