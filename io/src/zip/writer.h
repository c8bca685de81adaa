#pragma once

#include <deque>
#include <optional>
#include <string>

#include "elements.h"
#include "zip/stream.h"

namespace retape::detail {

/// Writes a ZIP archive without time stamps, so that equal contents give equal bytes.
class ZipWriter {
 public:
  ZipWriter(Sink& sink, bool compress);

  /// A file of `text`, and then of a tensor's elements if there is one.
  void add(const std::string& name, std::string text, const Tensor& tensor = {});
  /// The comment is UTF-8 without control characters, of at most `longest_comment` bytes.
  void finish(const std::string& comment = "");

  static constexpr size_t longest_comment = 0xffff;

 private:
  struct Content {
    std::string text;
    std::optional<PackedElements> elements;
  };

  void align(uint64_t index, size_t name_bytes, uint64_t bytes);
  void check(bool succeeded) const;

  Sink& sink_;
  bool compress_;
  uint64_t end_ = 0;              ///< of the files so far, if they are not compressed
  std::deque<Content> contents_;  ///< libzip reads them only at the finish
  ZipStream stream_;
  ZipArchive archive_;
};

}  // namespace retape::detail
