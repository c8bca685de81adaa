#include "common/outputs.h"

#include <retape/core/error.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

namespace example {

void check_can_create(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  RETAPE_CHECK(path.empty() || access(folder.c_str(), W_OK) == 0, IoError, "{}: {}", path,
               std::strerror(errno));
}

bool would_overwrite(const std::string& path, const std::string& resumed) {
  namespace fs = std::filesystem;
  std::error_code error;
  // An empty file, such as mktemp makes, has nothing to lose.
  return fs::exists(path, error) && fs::file_size(path, error) != 0 &&
         !fs::equivalent(path, resumed, error);
}

void check_can_save(const std::string& path) {
  check_can_create(path);
  RETAPE_CHECK(!would_overwrite(path, ""), IoError,
               "{} already exists; remove it, or give --save another name", path);
}

}  // namespace example
