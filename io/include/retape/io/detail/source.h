#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "retape/core/callback.h"
#include "retape/core/storage.h"
#include "retape/io/detail/descriptor.h"

namespace retape::detail {

/// The bytes of a file or of memory, which any thread may read at any offset.
///
/// A file is read unless `map` is called, so that nothing done to it later can reach a tensor.
class RETAPE_API Source {
 public:
  static Source file(const char* op, const std::string& path) { return Source(op, path); }
  /// Borrows the bytes. `name` opens every message.
  static Source memory(std::string name, std::string_view bytes) {
    return Source(bytes, std::move(name));
  }

  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }

  /// `what` names the bytes if the source ends before they do.
  void require(int64_t offset, int64_t bytes, std::string_view what) const;
  void read(int64_t offset, void* into, int64_t bytes) const;
  std::string text(int64_t offset, int64_t bytes, std::string_view what) const;

  /// Lets `share` succeed, if this is a file that can be mapped.
  void map();
  /// The bytes in place, or null if they are not mapped or not at a multiple of `alignment`.
  Ref<Storage> share(int64_t offset, int64_t bytes, int64_t alignment) const;

  template <class... Args>
  [[noreturn]] void reject(const char* reason, const Args&... args) const {
    fail<IoError>("{}: {}", name_, fmt::format(fmt::runtime(reason), in_message(args)...));
  }

 private:
  Source(const char* op, const std::string& path);
  Source(std::string_view bytes, std::string name)
      : name_(std::move(name)), memory_(bytes), size_(std::ssize(bytes)) {}

  void drain_pipe();
  void read_file(int64_t offset, char* into, int64_t bytes) const;

  std::string name_;
  Descriptor file_;
  std::string piped_;
  std::string_view memory_;  ///< serves if there is no file
  int64_t size_ = 0;
  Ref<Shared> mapping_;
};

}  // namespace retape::detail
