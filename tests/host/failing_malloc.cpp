#include "failing_malloc.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* block);
}

namespace {

constinit std::atomic<int64_t> allowance = INT64_MAX;
constinit std::atomic<int64_t> live = 0;
constinit std::atomic<int64_t> made = 0;

template <class Allocate>
void* if_allowed(const Allocate& allocate) {
  ++made;
  void* block = allowance-- > 0 ? allocate() : nullptr;
  if (block) {
    ++live;
  } else {
    errno = ENOMEM;
  }
  return block;
}

}  // namespace

namespace retape::testing {

AllocationLimit::AllocationLimit(int64_t allowed) { allowance = allowed; }
AllocationLimit::~AllocationLimit() { allowance = INT64_MAX; }

int64_t allocations_made() { return made; }
int64_t live_blocks() { return live; }

}  // namespace retape::testing

extern "C" {

void* malloc(size_t bytes) {
  return if_allowed([&] { return __libc_malloc(bytes); });
}

void* calloc(size_t count, size_t bytes) {
  return if_allowed([&] { return __libc_calloc(count, bytes); });
}

void* realloc(void* block, size_t bytes) {
  void* moved = if_allowed([&] { return __libc_realloc(block, bytes); });
  if (block && moved) --live;
  return moved;
}

void* memalign(size_t alignment, size_t bytes) {
  return if_allowed([&] { return __libc_memalign(alignment, bytes); });
}

void* aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }

int posix_memalign(void** block, size_t alignment, size_t bytes) {
  *block = memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}

void free(void* block) {
  if (block) --live;
  __libc_free(block);
}
}
