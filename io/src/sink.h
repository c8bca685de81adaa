#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "retape/io/detail/descriptor.h"

namespace retape::detail {

/// Where a format writes. It may go back to fill in what it left open.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  int64_t size() const { return size_; }
  void append(std::string_view bytes) { write(size_, bytes); }
  /// `offset` is at most the size.
  void write(int64_t offset, std::string_view bytes);

 private:
  virtual void put(int64_t offset, std::string_view bytes) = 0;

  int64_t size_ = 0;
};

class MemorySink final : public Sink {
 public:
  std::string take() { return std::move(bytes_); }

 private:
  void put(int64_t offset, std::string_view bytes) override {
    bytes_.replace(offset, bytes.size(), bytes);
  }

  std::string bytes_;
};

/// A file that takes the place of `path` at `commit`, and without that leaves no trace.
class AtomicFile final : public Sink {
 public:
  AtomicFile(const char* op, std::string path);
  ~AtomicFile() override;

  void commit();

 private:
  void put(int64_t offset, std::string_view bytes) override;
  template <class Create>
  void take_temporary_name(const Create& create);
  void check(bool succeeded) const;

  const char* op_;
  std::string path_;
  std::string target_;     ///< where the path's symbolic links lead
  std::string folder_;     ///< of the target
  std::string temporary_;  ///< empty while the new file has no name
  Descriptor file_;
};

}  // namespace retape::detail
