#include <cstring>
#include <thread>

#include "host/skip.h"
#include "support/check.h"

namespace retape {
namespace {

using detail::allocate;
using detail::deallocate;

constexpr size_t mib = size_t{1} << 20;

TEST_CASE("blocks of every size are aligned and usable to their end") {
  for (size_t bytes = 1; bytes < 8 * mib; bytes += 1 + bytes / 5) {
    void* block = allocate(bytes);
    std::memset(block, 1, bytes);
    CHECK(reinterpret_cast<uintptr_t>(block) % detail::block_alignment == 0);
    deallocate(block, bytes);
  }
}

TEST_CASE("freed blocks are cached, except under AddressSanitizer") {
  for (const size_t bytes : {size_t{100}, 3 * mib}) {
    cpu::empty_cache();
    deallocate(allocate(bytes), bytes);
    CHECK((cpu::memory_cached() == 0) == testing::has_address_sanitizer);
  }
}

TEST_CASE("tensors outlive the threads that made them") {
  std::vector<Tensor> made(4);
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&made, i] {
      for (int round = 0; round < 1000; ++round) made[i] = full({16}, round) + i;
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 4; ++i) CHECK(made[i].sum().item<int>() == 16 * (999 + i));
}

TEST_CASE("an impossible allocation throws, and later ones work") {
  CHECK_ERROR(OutOfMemory, "cannot allocate", allocate(SIZE_MAX));
  CHECK_ERROR(OutOfMemory, "cannot allocate", empty({int64_t{1} << 60}));
  CHECK_ERROR(ShapeError, "64 bits", empty({int64_t{1} << 62}));
  CHECK(ones({3}).sum().item<int>() == 3);
}

TEST_CASE("borrowed memory is released once, after its last view") {
  float values[4] = {1, 2, 3, 4};
  int releases = 0;
  const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
  Tensor row = from_blob(values, {2, 2}, {.deleter = count, .context = &releases}).select(0, 1);
  CHECK(releases == 0);
  CHECK(row.data_ptr<float>() == values + 2);
  row = Tensor();
  CHECK(releases == 1);
}

TEST_CASE("a new tensor's elements start a cache line, however few they are") {
  for (const int64_t bytes : {0, 1, 16, 17, 64, 1000}) {
    const Tensor x = full(bytes, 7, {.dtype = uint8, .device = "cpu"});
    CHECK(reinterpret_cast<uintptr_t>(x.data_ptr()) % detail::block_alignment == 0);
    CHECK(x.sum().item<int64_t>() == 7 * bytes);
  }
}

TEST_CASE("a small vector keeps its elements as it leaves its inline room") {
  detail::SmallVector<std::string, 2> words;
  for (int i = 0; i < 40; ++i) {
    words.push_back(std::string(30, static_cast<char>('A' + i)));
    auto copy = words;
    const auto moved = std::move(copy);
    CHECK(moved == words);
  }
  words.erase(0);
  words.insert(1, "new");
  CHECK(words.size() == 40);
  CHECK(words[0][0] == 'B');
  CHECK(words[1] == "new");
  CHECK(words[2][0] == 'C');
}

}  // namespace
}  // namespace retape
