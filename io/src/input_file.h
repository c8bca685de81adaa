#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "retape/core/error.h"

namespace retape::detail {

/// Reads a file from front to back, and unpacks it on the way if it is gzipped.
class InputFile {
 public:
  /// `op` opens every message.
  InputFile(const char* op, std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// Gives fewer bytes than asked for only where an intact file ends.
  size_t read(void* into, size_t bytes);
  std::string read_all();

  template <class... Args>
  [[noreturn]] void reject(const char* reason, const Args&... args) const {
    fail<IoError>("{}: {}: {}", op_, path_, fmt::format(fmt::runtime(reason), in_message(args)...));
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void reject_for_errno() const;
  bool has_input();
  void copy_input();
  void inflate_input();

  const char* op_;
  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
  size_t stored_bytes_ = 0;  ///< 0 for a pipe
  std::vector<unsigned char> buffer_;
  z_stream stream_ = {};  ///< its cursors serve plain files too
  bool gzipped_ = false;
  bool inside_member_ = false;  ///< a gzip file is one or more members, each ending in a checksum
};

}  // namespace retape::detail
