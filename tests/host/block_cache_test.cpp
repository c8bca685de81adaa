// The caches of freed host blocks.

#include <thread>
#include <vector>

#include "process.h"
#include "skip.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using detail::allocate;
using detail::deallocate;

void skip_unless_caching() {
  skip_if(has_address_sanitizer, "no block is cached under AddressSanitizer");
}

std::vector<void*> allocate_many(size_t count, size_t bytes) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = allocate(bytes);
  return blocks;
}

void deallocate_all(const std::vector<void*>& blocks, size_t bytes) {
  for (void* block : blocks) deallocate(block, bytes);
}

TEST_CASE("a freed block is used again") {
  skip_unless_caching();
  for (const size_t bytes : {size_t{100}, 64 * kib, 64 * kib + 1, 3 * mib}) {
    cpu::empty_cache();
    void* block = allocate(bytes);
    deallocate(block, bytes);
    CHECK(cpu::memory_cached() >= bytes);
    CHECK(allocate(bytes) == block);
    CHECK(cpu::memory_cached() == 0);
    deallocate(block, bytes);
  }
}

TEST_CASE("the cache of large blocks keeps to its bound") {
  skip_unless_caching();
  cpu::empty_cache();
  const size_t usual = cpu::set_cache_limit(4 * mib);
  deallocate_all(allocate_many(10, mib), mib);
  CHECK(cpu::memory_cached() == 4 * mib);

  deallocate(allocate(5 * mib), 5 * mib);
  CHECK(cpu::memory_cached() == 4 * mib);

  // The blocks unused for longest make room.
  void* newest = allocate(3 * mib);
  deallocate(newest, 3 * mib);
  CHECK(cpu::memory_cached() == 4 * mib);
  CHECK(cpu::set_cache_limit(3 * mib) == 4 * mib);
  CHECK(cpu::memory_cached() == 3 * mib);

  cpu::set_cache_limit(usual);
  cpu::empty_cache();
  CHECK(cpu::memory_cached() == 0);
}

TEST_CASE("a thread that only frees keeps a bounded cache") {
  skip_unless_caching();
  cpu::empty_cache();
  const std::vector<void*> blocks = allocate_many(4096, 16 * kib);
  size_t kept = 0;
  std::thread([&] {
    deallocate_all(blocks, 16 * kib);
    kept = cpu::memory_cached();
  }).join();
  CHECK(kept <= 8 * mib);
}

}  // namespace
}  // namespace retape::testing
