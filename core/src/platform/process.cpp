#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "platform/platform.h"

namespace retape::detail::platform {

int64_t nanoseconds_waited() {
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  char text[64];
  const char* const end = text + std::max<ssize_t>(read(file, text, sizeof(text)), 0);
  close(file);
  const char* const gap = std::find(std::cbegin(text), end, ' ');
  int64_t waited = 0;
  if (gap != end) std::from_chars(gap + 1, end, waited);
  return waited;
}

bool is_single_threaded() { return __libc_single_threaded != 0; }

void trim_heaps() { malloc_trim(0); }

void prefer_huge_pages(void* block, size_t bytes) { madvise(block, bytes, MADV_HUGEPAGE); }

bool can_map(size_t bytes) {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return false;
  munmap(mapping, bytes);
  return true;
}

const char* trusted_variable(const char* name) { return secure_getenv(name); }

}  // namespace retape::detail::platform
