#pragma once

// A stable sort of positions by 64-bit keys. Each position shares a word with the leading bits of
// its key, so that the words differ and sorting them as plain numbers is stable.

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "kernels/walk.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {

/// Cuts a count into a piece for each thread that it can keep busy.
struct Pieces {
  explicit Pieces(int64_t items)
      : total(items),
        count(items < 2 * parallel_grain
                  ? 1
                  : std::min<int64_t>(detail::available_threads(), items / parallel_grain)) {}

  /// Calls `body(piece, begin, end)`.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(count, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) body(i, total * i / count, total * (i + 1) / count);
    });
  }

  int64_t total;
  int64_t count;
};

/// The least and the greatest of some numbers.
struct Bounds {
  void add(uint64_t number) {
    low = std::min(low, number);
    high = std::max(high, number);
  }

  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
};

/// It is quick if no word is far from its place.
inline void insertion_sort(uint64_t* sorted, const uint64_t* words, int64_t count) {
  if (count == 0) return;
  // A word usually goes last or second to last, which takes no branch.
  uint64_t largest = words[0];
  for (int64_t i = 1; i < count; ++i) {
    const uint64_t word = words[i] < largest ? words[i] : largest;
    largest ^= word ^ words[i];
    int64_t at = i - 1;
    for (; at > 0 && sorted[at - 1] > word; --at) sorted[at] = sorted[at - 1];
    sorted[at] = word;
  }
  sorted[count - 1] = largest;
}

inline constexpr int64_t ranking_limit = 12;
inline constexpr int64_t insertion_limit = 24;

/// Sorts `words` into `sorted` by their leading digit, and then each bucket likewise. The words are
/// destroyed. Those that differ only in their lowest `settled` bits are in order already.
inline void radix_sort(uint64_t* sorted, uint64_t* words, int64_t count, Bounds range,
                       int settled) {
  const uint64_t low = range.low >> settled << settled;
  const uint64_t high = range.high;
  if (count <= insertion_limit || (low ^ high) >> settled == 0) {
    return insertion_sort(sorted, words, count);
  }
  // A short run gets more buckets than words, and a long one few enough for the cache to hold.
  const int digit_bits = count <= 4096 ? static_cast<int>(std::bit_width<uint64_t>(count)) : 8;
  const int shift =
      std::max<int>(static_cast<int>(std::bit_width(high - low)) - digit_bits, settled);
  const auto digit = [=](uint64_t word) { return (word - low) >> shift; };
  const auto buckets = static_cast<int64_t>(digit(high)) + 1;

  const Pieces pieces(count);
  const detail::Scratch<int64_t> places(pieces.count * buckets);
  pieces.for_each([&](int64_t piece, int64_t begin, int64_t end) {
    int64_t* const sizes = &places[piece * buckets];
    std::fill_n(sizes, buckets, 0);
    std::for_each(words + begin, words + end, [=](uint64_t word) { ++sizes[digit(word)]; });
  });
  int64_t fullest = 0;
  for (int64_t bucket = 0, next = 0; bucket < buckets; ++bucket) {
    const int64_t start = next;
    next += std::exchange(places[bucket], start);
    for (int64_t piece = 1; piece < pieces.count; ++piece) {
      next += std::exchange(places[piece * buckets + bucket], next);
    }
    fullest = std::max(fullest, next - start);
  }
  pieces.for_each([&](int64_t piece, int64_t begin, int64_t end) {
    int64_t* const next = &places[piece * buckets];
    std::for_each(words + begin, words + end,
                  [=](uint64_t word) { sorted[next[digit(word)]++] = word; });
  });
  if (shift == settled) return;
  if (fullest <= insertion_limit) return insertion_sort(sorted, sorted, count);

  // A piece takes the buckets that end in it. Each run of small ones needs only one pass.
  const int64_t* const ends = &places[(pieces.count - 1) * buckets];
  pieces.for_each([&](int64_t /*piece*/, int64_t begin, int64_t end) {
    const int64_t* bucket = std::upper_bound(ends, ends + buckets, begin);
    int64_t start = bucket == ends ? 0 : bucket[-1];
    int64_t done = start;
    for (; bucket < ends + buckets && *bucket <= end; start = *bucket++) {
      const int64_t size = *bucket - start;
      if (size <= insertion_limit) continue;
      insertion_sort(sorted + done, sorted + done, start - done);
      // The words have been read by now. One thread reuses the first, which stay in its cache.
      uint64_t* const spare = words + (pieces.count == 1 ? 0 : start);
      Bounds bounds;
      for (int64_t i = 0; i < size; ++i) bounds.add(spare[i] = sorted[start + i]);
      radix_sort(sorted + start, spare, size, bounds, settled);
      done = *bucket;
    }
    insertion_sort(sorted + done, sorted + done, start - done);
  });
}

/// Writes to `order` the positions below `count`, sorted by `key(position)`. Unless it is a whole
/// row, they are the rising positions that `order` holds. `spare` has room for as many.
template <class Key>
void sort_by_key(uint64_t* order, uint64_t* spare, int64_t count, int position_bits, const Key& key,
                 bool is_whole_row = true) {
  const auto position = [=](int64_t i) { return is_whole_row ? i : order[i]; };
  if (count <= ranking_limit) {
    // Counting the keys that come before each takes no branch that depends on them.
    uint64_t keys[ranking_limit];
    for (int64_t i = 0; i < count; ++i) keys[i] = key(spare[i] = position(i));
    for (int64_t i = 0; i < count; ++i) {
      int64_t rank = 0;
      for (int64_t j = 0; j < count; ++j)
        rank += int{keys[j] < keys[i]} | (int{keys[j] == keys[i]} & int{j < i});
      order[rank] = spare[i];
    }
    return;
  }
  const Pieces pieces(count);
  const detail::Scratch<Bounds> parts(pieces.count);
  pieces.for_each([&](int64_t piece, int64_t begin, int64_t end) {
    Bounds part;
    for (int64_t i = begin; i < end; ++i) part.add(spare[i] = key(position(i)));
    parts[piece] = part;
  });
  Bounds keys = parts[0];
  for (int64_t i = 1; i < pieces.count; ++i) {
    keys.add(parts[i].low);
    keys.add(parts[i].high);
  }
  const uint64_t low = keys.low;
  const uint64_t range = keys.high - low;
  const int dropped = std::max(position_bits - std::countl_zero(range), 0);
  pieces.for_each([=](int64_t /*piece*/, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      spare[i] = (spare[i] - low) >> dropped << position_bits | position(i);
    }
  });
  radix_sort(order, spare, count, {0, range >> dropped << position_bits}, position_bits);

  // Keys that differ only in the bits that were dropped are sorted again.
  const uint64_t mask = (uint64_t{1} << position_bits) - 1;
  std::atomic<bool> has_ties = false;
  pieces.for_each([&](int64_t /*piece*/, int64_t begin, int64_t end) {
    const auto tie = [=](uint64_t a, uint64_t b) { return (a ^ b) <= mask; };
    uint64_t* const last = order + std::min(end + 1, count);
    if (dropped > 0 && std::adjacent_find(order + begin, last, tie) != last) has_ties = true;
  });
  if (!has_ties) {
    return pieces.for_each([=](int64_t /*piece*/, int64_t begin, int64_t end) {
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) order[i] &= mask;
    });
  }
  for (int64_t i = 0; i < count;) {
    const int64_t first = i++;
    for (; i < count && (order[i] ^ order[first]) <= mask; ++i) order[i] &= mask;
    order[first] &= mask;
    if (i - first > 1) sort_by_key(order + first, spare, i - first, position_bits, key, false);
  }
}

}  // namespace retape::cpu_backend
