#pragma once

#include <zip.h>

#include <memory>

// libzip is opened on first use. It brings a cryptography library, whose loading would otherwise
// add milliseconds to the start of every program.

namespace retape::detail {

// clang-format off
#define RETAPE_LIBZIP_FUNCTIONS(F)                                                              \
  F(close) F(discard) F(error_to_data) F(fclose) F(file_add) F(file_extra_field_set)            \
  F(file_set_dostime) F(fopen_index) F(fread) F(get_num_entries) F(open_from_source)            \
  F(set_file_compression) F(source_buffer_fragment) F(source_free) F(source_function_create)    \
  F(source_seek_compute_offset) F(stat_index) F(strerror) F(get_archive_comment)                \
  F(set_archive_comment)
// clang-format on

/// Its functions, without "zip_" before their names.
struct LibZip {
#define RETAPE_MEMBER(name) decltype(&zip_##name) name;
  RETAPE_LIBZIP_FUNCTIONS(RETAPE_MEMBER)
#undef RETAPE_MEMBER
};

/// Throws IoError if the library is not installed.
const LibZip& libzip();

struct ZipRelease {
  void operator()(zip_t* archive) const { libzip().discard(archive); }
  void operator()(zip_file_t* file) const { libzip().fclose(file); }
};

using ZipArchive = std::unique_ptr<zip_t, ZipRelease>;

}  // namespace retape::detail
