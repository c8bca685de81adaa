#include "zip/stream.h"

#include <algorithm>

namespace retape::detail {

ZipArchive ZipStream::open() {
  const auto callback = [](void* self, void* data, zip_uint64_t length,
                           zip_source_cmd_t command) noexcept -> zip_int64_t {
    auto& stream = *static_cast<ZipStream*>(self);
    try {
      return stream.serve(command, data, length);
    } catch (...) {
      stream.failure_ = std::current_exception();
      return -1;
    }
  };
  zip_source_t* bytes = libzip().source_function_create(callback, this, nullptr);
  ZipArchive archive(libzip().open_from_source(bytes, sink_ ? ZIP_TRUNCATE : ZIP_RDONLY, nullptr));
  if (!archive) libzip().source_free(bytes);
  rethrow();
  return archive;
}

int64_t ZipStream::serve(zip_source_cmd_t command, void* data, uint64_t length) {
  const int64_t size = sink_ ? sink_->size() : source_->size();
  switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return sink_ ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_ERROR: return libzip().error_to_data(&error_, data, length);
    case ZIP_SOURCE_STAT: {
      auto& status = *static_cast<zip_stat_t*>(data);
      status.size = size;
      status.valid |= ZIP_STAT_SIZE;
      return sizeof(status);
    }
    case ZIP_SOURCE_READ: {
      const auto bytes = static_cast<int64_t>(std::min<uint64_t>(length, size - position_));
      if (bytes > 0) source_->read(position_, data, bytes);
      position_ += bytes;
      return bytes;
    }
    case ZIP_SOURCE_WRITE:
      sink_->write(position_, {static_cast<const char*>(data), length});
      position_ += static_cast<int64_t>(length);
      return static_cast<int64_t>(length);
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: {
      const int64_t to =
          libzip().source_seek_compute_offset(position_, size, data, length, &error_);
      if (to < 0) return -1;
      position_ = to;
      return 0;
    }
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return position_;
    default: return 0;  // opening, closing and committing, which the Source or Sink sees to
  }
}

}  // namespace retape::detail
