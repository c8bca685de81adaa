#include "disk_cache.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

// A file holds its key, the code, and the digest of both.

namespace retape::cuda_backend {
namespace {

namespace fs = std::filesystem;

constexpr size_t digest_size = 16;

/// The cache file for a key, or an empty path if there is no cache. Relative folders are refused,
/// because they would load code from the working directory.
fs::path file_for(const std::string& key) {
  const auto in = [&](const fs::path& folder) {
    return folder.is_absolute() ? folder / digest(key) : fs::path();
  };
  if (const char* chosen = secure_getenv("RETAPE_KERNEL_CACHE")) return in(chosen);
  const char* caches = secure_getenv("XDG_CACHE_HOME");
  if (caches && *caches == '/') return in(fs::path(caches) / "retape/kernels");
  const char* home = secure_getenv("HOME");
  return home ? in(fs::path(home) / ".cache/retape/kernels") : fs::path();
}

}  // namespace

std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::optional<std::string> read_cached(const std::string& key) {
  const fs::path path = file_for(key);
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  const std::string whole(std::istreambuf_iterator<char>(file), {});
  if (whole.size() <= key.size() + digest_size || !whole.starts_with(key)) return std::nullopt;
  const std::string_view body(whole.data(), whole.size() - digest_size);
  if (!whole.ends_with(digest(body))) return std::nullopt;
  return std::string(body.substr(key.size()));
}

void write_cached(const std::string& key, const std::string& code) {
  const fs::path path = file_for(key);
  if (path.empty()) return;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  // Renaming lets other processes see the whole file or none.
  const fs::path draft = fmt::format("{}.{}", path.native(), gettid());
  std::ofstream file(draft, std::ios::binary);
  file << key << code << digest(key + code);
  file.close();
  if (file) fs::rename(draft, path, error);
  if (!file || error) fs::remove(draft, error);
}

}  // namespace retape::cuda_backend
