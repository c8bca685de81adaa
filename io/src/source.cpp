#include "retape/io/detail/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "elements.h"
#include "retape/core/threads.h"

namespace retape::detail {
namespace {

struct Mapping final : Shared {
  Mapping(void* address, size_t length) : start(static_cast<char*>(address)), bytes(length) {}
  ~Mapping() override { munmap(start, bytes); }

  char* start;
  size_t bytes;
};

}  // namespace

Source::Source(const char* op, const std::string& path) : name_(fmt::format("{}: {}", op, path)) {
  check_path(op, path);
  file_.reset(uninterrupted([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0) reject("{}", errno_text());
  size_ = status.st_size;
  // A device such as /dev/zero may never end.
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) reject("it is a device, not a file");
  if (!S_ISREG(status.st_mode)) drain_pipe();
}

void Source::drain_pipe() {
  char piece[1 << 14];
  while (const auto got =
             uninterrupted([&] { return ::read(file_.get(), piece, sizeof(piece)); })) {
    if (got < 0) reject("{}", errno_text());
    piped_.append(piece, got);
  }
  file_.reset(-1);
  memory_ = piped_;
  size_ = std::ssize(piped_);
}

void Source::require(int64_t offset, int64_t bytes, std::string_view what) const {
  if (offset < 0 || bytes < 0 || offset > size_ || bytes > size_ - offset) {
    reject("the file is truncated: it ends after {} bytes, inside {}", size_, what);
  }
}

void Source::read(int64_t offset, void* into, int64_t bytes) const {
  require(offset, bytes, "its data");
  parallel_for(bytes, bytes_per_thread, [&](int64_t begin, int64_t end) {
    char* part = static_cast<char*>(into) + begin;
    if (file_) {
      read_file(offset + begin, part, end - begin);
    } else {
      std::copy_n(memory_.data() + offset + begin, end - begin, part);
    }
  });
}

void Source::read_file(int64_t offset, char* into, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const auto got =
        uninterrupted([&] { return pread(file_.get(), into + done, bytes - done, offset + done); });
    if (got < 0) reject("{}", errno_text());
    if (got == 0) reject("the file was truncated while it was being read");
    done += got;
  }
}

void Source::map() {
  if (!file_) return;
  void* address = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE, file_.get(), 0);
  if (address != MAP_FAILED) mapping_ = Ref<Shared>::adopt(new Mapping(address, size_));
}

Ref<Storage> Source::share(int64_t offset, int64_t bytes, int64_t alignment) const {
  if (!mapping_ || offset % alignment != 0) return {};
  require(offset, bytes, "its data");
  const auto release = [](void* mapping) { Ref<Shared>::adopt(static_cast<Shared*>(mapping)); };
  Ref<Storage> storage = Storage::borrow(static_cast<Mapping&>(*mapping_).start + offset, bytes,
                                         Device(), false, release, mapping_.get());
  mapping_->retain();
  return storage;
}

std::string Source::text(int64_t offset, int64_t bytes, std::string_view what) const {
  require(offset, bytes, what);
  std::string result(bytes, '\0');
  read(offset, result.data(), bytes);
  return result;
}

}  // namespace retape::detail
