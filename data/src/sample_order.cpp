#include "retape/data/sample_order.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "retape/core/philox.h"
#include "retape/core/thread_scopes.h"

namespace retape::detail {
namespace {

/// The random keys that randperm sorts. Each follows from its index, so none need be stored.
class Keys {
 public:
  Keys(int64_t count, Generator& generator)
      : count_(count), start_(generator.reserve((count + 1) / 2)) {}

  uint64_t operator[](int64_t index) const { return half(block(index), index % 2); }

  template <class Use>
  void for_each(const Use& use) const {
    for (int64_t index = 0; index < count_; index += 2) {
      const kernels::PhiloxBlock both = block(index);
      use(index, half(both, 0));
      if (index + 1 < count_) use(index + 1, half(both, 1));
    }
  }

 private:
  kernels::PhiloxBlock block(int64_t index) const {
    return kernels::philox(start_.seed, start_.offset + index / 2);
  }
  static uint64_t half(const kernels::PhiloxBlock& block, int64_t which) {
    return uint64_t{block.words[2 * which + 1]} << 32 | block.words[2 * which];
  }

  int64_t count_;
  GeneratorState start_;
};

}  // namespace

void fill_random_order(std::span<int64_t> order, Generator& generator) {
  const Keys keys(std::ssize(order), generator);
  // The top bits of a key choose a bucket of a few thousand samples, which is sorted in the cache.
  const int bits = std::max(static_cast<int>(std::bit_width(order.size())) - 12, 1);
  const auto bucket_of = [bits](uint64_t key) { return key >> (64 - bits); };

  std::vector<int64_t> ends(size_t{1} << bits);
  keys.for_each([&](int64_t /*index*/, uint64_t key) { ++ends[bucket_of(key)]; });
  int64_t total = 0;
  for (int64_t& end : ends) total += std::exchange(end, total);
  keys.for_each([&](int64_t index, uint64_t key) { order[ends[bucket_of(key)]++] = index; });

  std::vector<std::pair<uint64_t, int64_t>> bucket;
  int64_t next = 0;
  for (const int64_t end : ends) {
    bucket.clear();
    for (int64_t i = next; i < end; ++i) bucket.emplace_back(keys[order[i]], order[i]);
    std::ranges::sort(bucket);
    for (const auto& [key, index] : bucket) order[next++] = index;
  }
}

void fill_split_order(std::span<int64_t> order, Generator* generator) {
  // With a split from entropy, a resumed run would train on its validation data.
  Generator fixed(0);
  if (!generator) generator = is_run_seeded() ? &default_generator() : &fixed;
  fill_random_order(order, *generator);
}

uint64_t digest_indices(uint64_t digest, std::span<const int64_t> indices) {
  for (const int64_t index : indices) {
    digest = (digest + static_cast<uint64_t>(index) + 1) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 32;
  }
  return digest;
}

}  // namespace retape::detail
