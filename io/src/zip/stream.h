#pragma once

#include <cstdint>
#include <exception>

#include "retape/io/detail/source.h"
#include "sink.h"
#include "zip/libzip.h"

namespace retape::detail {

/// Lets libzip read a Source or write a Sink, in place of a file of its own.
class ZipStream {
 public:
  explicit ZipStream(const Source& source) : source_(&source) {}
  explicit ZipStream(Sink& sink) : sink_(&sink) {}
  ZipStream(const ZipStream&) = delete;
  ZipStream& operator=(const ZipStream&) = delete;

  /// Null if the source is no archive. It must not outlive the stream.
  ZipArchive open();

  /// Rethrows an exception from the Source or the Sink. It was stored because it cannot propagate
  /// through libzip.
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t length);

  const Source* source_ = nullptr;
  Sink* sink_ = nullptr;
  int64_t position_ = 0;
  zip_error_t error_ = {.zip_err = ZIP_ER_INTERNAL, .sys_err = 0, .str = nullptr};
  std::exception_ptr failure_;
};

}  // namespace retape::detail
