#pragma once

#include "grid.h"
#include "sort_key.h"

// A stable merge sort in which every element finds its own place, so no thread waits for another.

namespace retape::gpu {

/// How many of `count` rising keys are below `key`, or not above it if `or_equal`.
template <class KeyAt>
Int64 count_below(Int64 key, bool or_equal, Int64 count, const KeyAt& key_at) {
  Int64 low = 0;
  while (low < count) {
    const Int64 middle = low + (count - low) / 2;
    const Int64 other = key_at(middle);
    if (other < key || (or_equal && other == key)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// Sorts short runs: an element's place is the number of its neighbours that come before it.
template <int DType>
struct SortRuns {
  using Arguments = SortArguments;

  static void run(const Arguments& a) {
    const auto key_at = [&](Int64 i) {
      const Int64 key = sort_key<DType>(static_cast<const Element<DType>*>(a.from)[i]);
      return a.descending ? ~key : key;
    };
    for_each_index(a.count, [&](Int64 i) {
      const Int64 position = i % a.length;
      const Int64 first = i - position % a.run;
      const Int64 end = smaller(first + a.run, i - position + a.length);
      const Int64 key = key_at(i);
      Int64 place = first;
      for (Int64 j = first; j < end; ++j)
        place += (j < i ? key_at(j) <= key : key_at(j) < key) ? 1 : 0;
      a.to[place] = {key, position};
    });
  }
};

template <int = 0>
struct MergeRuns {
  using Arguments = SortArguments;

  static void run(const Arguments& a) {
    const auto* from = static_cast<const SortEntry*>(a.from);
    for_each_index(a.count, [&](Int64 i) {
      const Int64 position = i % a.length;
      const Int64 row_end = i - position + a.length;
      const Int64 left = i - position % (2 * a.run);
      const Int64 right = smaller(left + a.run, row_end);
      const bool in_right = i >= right;
      const Int64 other = in_right ? left : right;
      const Int64 before = count_below(from[i].key, in_right, smaller(a.run, row_end - other),
                                       [&](Int64 j) { return from[other + j].key; });
      a.to[(in_right ? i - a.run : i) + before] = from[i];
    });
  }
};

template <int DType>
struct SearchSorted {
  using Arguments = SearchArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      const T* row = static_cast<const T*>(a.rows) + i / a.values_in_row * a.length;
      a.positions[i] = count_below(sort_key<DType>(static_cast<const T*>(a.values)[i]), a.right,
                                   a.length, [&](Int64 j) { return sort_key<DType>(row[j]); });
    });
  }
};

}  // namespace retape::gpu
