#pragma once

#include "loops/simd/vec.h"

// Transposes in registers, a square of as many vectors as one has lanes.

namespace retape::cpu_backend::RETAPE_ISA {

/// Interleaves the lower or the upper halves of two vectors, within each group of lanes.
template <int Lanes, int Group, int Half>
constexpr int zipped_lane(int lane) {
  return lane / Group * Group + Half * Group / 2 + lane % Group / 2 + lane % 2 * Lanes;
}

/// Takes the even or the odd groups of lanes from two vectors in turn.
template <int Lanes, int Group, int Odd>
constexpr int crossed_lane(int lane) {
  return (lane & ~Group) + Odd * Group + ((lane & Group) != 0 ? Lanes : 0);
}

template <int Group, class V>
[[gnu::always_inline]] inline void transpose_groups(V (&square)[V::lanes]) {
  if constexpr (Group < V::lanes) {
#pragma GCC unroll 16
    for (int i = 0; i < V::lanes; ++i) {
      if ((i & Group) != 0) continue;
      const V upper = square[i];
      const V lower = square[i + Group];
      square[i] = upper.template shuffled<crossed_lane<V::lanes, Group, 0>>(lower);
      square[i + Group] = upper.template shuffled<crossed_lane<V::lanes, Group, 1>>(lower);
    }
    transpose_groups<2 * Group>(square);
  }
}

/// Shuffles are cheap within 16 bytes, so the small squares of that width are transposed first, and
/// then change places.
template <class V>
[[gnu::always_inline]] inline void transpose(V (&square)[V::lanes]) {
  constexpr int group = 16 / sizeof(typename V::Element);
#pragma GCC unroll 2
  for (int round = 0; round < group / 2; ++round) {
    V zipped[V::lanes];
#pragma GCC unroll 8
    for (int i = 0; i < V::lanes; i += 2) {
      const int from = i / group * group + i % group / 2;
      const V other = square[from + group / 2];
      zipped[i] = square[from].template shuffled<zipped_lane<V::lanes, group, 0>>(other);
      zipped[i + 1] = square[from].template shuffled<zipped_lane<V::lanes, group, 1>>(other);
    }
#pragma GCC unroll 16
    for (int i = 0; i < V::lanes; ++i) square[i] = zipped[i];
  }
  transpose_groups<group>(square);
}

/// Reads a matrix through `load(row, column, count...)`, and hands it on through
/// `store(column, row, vector, count...)`, with zeros after the last row. The counts of lanes are
/// there only at the edges.
template <class V, class Load, class Store>
[[gnu::always_inline, gnu::flatten]] inline void for_each_transposed(int64_t rows, int64_t columns,
                                                                     const Load& load,
                                                                     const Store& store) {
  for_each_vector<V>(rows, [&](int64_t row, auto... height) {
    for_each_vector<V>(columns, [&](int64_t column, auto... width) {
      V square[V::lanes];
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i) {
        square[i] = ((i < height) && ...) ? load(row + i, column, width...) : 0;
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i) {
        if (((i < width) && ...)) store(column + i, row, square[i], height...);
      }
    });
  });
}

}  // namespace retape::cpu_backend::RETAPE_ISA
