#include "sink.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>

namespace retape::detail {
namespace {

constexpr int max_links = 40;  // as in Linux
constexpr mode_t permission_bits = 0777;

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Unlike realpath, this follows a link to a file that does not exist yet.
std::string follow_links(std::string path) {
  for (int hop = 0; hop < max_links; ++hop) {
    char link[PATH_MAX];
    const auto length = readlink(path.c_str(), link, sizeof(link));
    if (length <= 0) break;
    path = (link[0] == '/' ? "" : folder_of(path)) + std::string(link, length);
  }
  return path;
}

// A file without a name vanishes if the process is killed. It gets one later, through /proc.
int open_nameless(const std::string& folder, mode_t mode) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

// Copies the old file's owner and permissions. Failures are ignored, because only root may change
// the owner, and some file systems have no permissions.
void inherit_access(int file, const struct stat& old) {
  [[maybe_unused]] const bool kept =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
  fchmod(file, old.st_mode & permission_bits);
}

}  // namespace

void Sink::write(int64_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  put(offset, bytes);
  size_ = std::max<int64_t>(size_, offset + std::ssize(bytes));
}

template <class Create>
void AtomicFile::take_temporary_name(const Create& create) {
  for (int64_t attempt = 0; temporary_.empty(); ++attempt) {
    std::string name = fmt::format("{}.retape-{}-{}.tmp", folder_, getpid(), attempt);
    if (create(name.c_str()) >= 0) {
      temporary_ = std::move(name);
    } else {
      check(errno == EEXIST);
    }
  }
}

AtomicFile::AtomicFile(const char* op, std::string path) : op_(op), path_(std::move(path)) {
  check_path(op_, path_);
  target_ = follow_links(path_);
  folder_ = folder_of(target_);

  struct stat old = {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  check(replaces || errno == ENOENT);
  RETAPE_CHECK(!replaces || S_ISREG(old.st_mode), IoError, "{}: {}: it is {}, not a file", op_,
               path_, S_ISDIR(old.st_mode) ? "a directory" : "a device or a pipe");
  // Renaming asks only for the folder's permission, and would defeat a file's write protection.
  check(!replaces || faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0);

  const mode_t mode = replaces ? old.st_mode & permission_bits : 0666;
  file_.reset(open_nameless(folder_, mode));
  if (!file_) {
    take_temporary_name([&](const char* name) {
      file_.reset(open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
      return file_.get();
    });
  }
  if (replaces) inherit_access(file_.get(), old);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::check(bool succeeded) const {
  RETAPE_CHECK(succeeded, IoError, "{}: {}: {}", op_, path_, errno_text());
}

void AtomicFile::put(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto done =
        uninterrupted([&] { return pwrite(file_.get(), bytes.data(), bytes.size(), offset); });
    check(done > 0);
    bytes.remove_prefix(done);
    offset += done;
  }
}

void AtomicFile::commit() {
  check(uninterrupted([&] { return fsync(file_.get()); }) == 0);
  const std::string nameless = fmt::format("/proc/self/fd/{}", file_.get());
  take_temporary_name([&](const char* name) {
    return linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
  });
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // Sync the folder too, so that the new name survives a power cut. A failure is ignored, because
  // the save has already happened.
  const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

}  // namespace retape::detail
