#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "retape/core/storage.h"
#include "zip/stream.h"

namespace retape::detail {

/// The files of a ZIP archive, stored or deflated.
class ZipReader {
 public:
  explicit ZipReader(const Source& source);

  const Source& source() const { return source_; }
  /// In the archive's order, and without folders.
  const std::vector<std::string>& names() const { return names_; }
  bool contains(const std::string& name) const { return entries_.contains(name); }

  std::string comment() const;

  /// A file's bytes, checked against its checksum.
  Ref<Storage> read(const std::string& name, int64_t limit = INT64_MAX);

 private:
  void add(const zip_stat_t& entry);
  void check(bool succeeded, std::string_view what) const;

  const Source& source_;
  ZipStream stream_;
  ZipArchive archive_;
  std::vector<std::string> names_;
  std::map<std::string, zip_stat_t> entries_;
  uint64_t packed_bytes_ = 0;
};

}  // namespace retape::detail
