#include "retape/io/write_file.h"

#include <fcntl.h>

#include <filesystem>
#include <optional>

#include "sink.h"
#include "write_bytes.h"

namespace retape {
namespace {

/// The descriptor that a path stands for, as /dev/stdout does for 1. The path must exist, since its
/// links could otherwise run in a circle.
std::optional<int> descriptor_named_by(std::filesystem::path path) {
  std::error_code error;
  while (true) {
    const std::filesystem::path target = read_symlink(path, error);
    if (error) return std::nullopt;
    if (equivalent(path.parent_path(), "/proc/self/fd", error)) return std::stoi(path.filename());
    path = path.parent_path() / target;
  }
}

void write_to_stream(const char* op, int stream, const std::string& path, std::string_view bytes) {
  RETAPE_CHECK(stream >= 0, IoError, "{}: {}: {}", op, path, detail::errno_text());
  while (!bytes.empty()) {
    const auto done =
        detail::uninterrupted([&] { return write(stream, bytes.data(), bytes.size()); });
    RETAPE_CHECK(done > 0, IoError, "{}: {}: {}", op, path, detail::errno_text());
    bytes.remove_prefix(done);
  }
}

}  // namespace

void detail::write_bytes(const char* op, const std::string& path, std::string_view bytes) {
  detail::check_path(op, path);
  std::error_code error;
  const std::filesystem::file_status old = std::filesystem::status(path, error);
  if (is_other(old)) {
    const detail::Descriptor stream(
        detail::uninterrupted([&] { return open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC); }));
    write_to_stream(op, stream.get(), path, bytes);
  } else if (const auto stream = is_regular_file(old) ? descriptor_named_by(path) : std::nullopt) {
    // Replacing the file that output is redirected to would lose the program's other output.
    write_to_stream(op, *stream, path, bytes);
  } else {
    detail::AtomicFile file(op, path);
    file.append(bytes);
    file.commit();
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  detail::write_bytes("write_file", path, bytes);
}

}  // namespace retape
