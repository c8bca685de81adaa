// The caches of freed host blocks.

#include <algorithm>
#include <cstring>
#include <random>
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
  for (const size_t bytes : {size_t{513}, 64 * kib, 64 * kib + 1, 3 * mib}) {
    cpu::empty_cache();
    void* block = allocate(bytes);
    deallocate(block, bytes);
    CHECK(cpu::memory_cached() >= bytes);
    CHECK(allocate(bytes) == block);
    CHECK(cpu::memory_cached() == 0);
    deallocate(block, bytes);
  }
}

TEST_CASE("tiny blocks lie side by side again, in whatever order they were freed") {
  skip_unless_caching();
  std::mt19937 random;
  for (const size_t bytes : {64, 192, 512}) {
    std::vector<void*> blocks = allocate_many(200'000, bytes);
    std::ranges::shuffle(blocks, random);
    deallocate_all(blocks, bytes);

    blocks = allocate_many(200'000, bytes);
    size_t neighbours = 0;
    for (size_t i = 1; i < blocks.size(); ++i) {
      neighbours += static_cast<std::byte*>(blocks[i - 1]) + bytes == blocks[i] ? 1 : 0;
    }
    CHECK(neighbours > blocks.size() / 2);
    deallocate_all(blocks, bytes);
    CHECK(cpu::memory_cached() > blocks.size() * bytes / 2);
    cpu::empty_cache();
    CHECK(cpu::memory_cached() == 0);
  }
}

TEST_CASE("the gaps between tiny blocks that live on are used again") {
  skip_unless_caching();
  std::vector<void*> survivors;
  for (int round = 0; round < 1000; ++round) {
    std::vector<void*> blocks = allocate_many(5000, 128);
    survivors.push_back(std::exchange(blocks[round], blocks.back()));
    blocks.pop_back();
    deallocate_all(blocks, 128);
  }
  cpu::empty_cache();
  deallocate_all(survivors, 128);
  // All that the survivors held on to is now cached. A slab for each would be 16 MiB.
  CHECK(cpu::memory_cached() < 2 * mib);
}

TEST_CASE("threads that hand tiny blocks to each other never get the same one") {
  constexpr int threads = 4;
  std::vector<std::vector<void*>> held(threads);
  std::vector<int> spoiled(threads);
  const auto size_for = [](int owner) { return size_t{64} * (1 + owner % 2); };
  for (int round = 0; round < 20; ++round) {
    std::vector<std::jthread> team;
    for (int t = 0; t < threads; ++t) {
      team.emplace_back([&, t] {
        const std::vector<unsigned char> mark(size_for(t), t + 1);
        for (void* block : held[t]) spoiled[t] += std::memcmp(block, mark.data(), mark.size()) != 0;
        deallocate_all(held[t], mark.size());
        held[t] = allocate_many(round < 19 ? 3000 + 500 * t : 0, mark.size());
        for (void* block : held[t]) std::memcpy(block, mark.data(), mark.size());
      });
    }
  }
  CHECK(spoiled == std::vector<int>(threads));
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
