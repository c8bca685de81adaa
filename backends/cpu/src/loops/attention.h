#pragma once

#include <cstdint>

#include "loops/strided_rows.h"

// The inner loops of attention. Each call takes one block of a head's queries through its keys, a
// block at a time, so that only one tile of scores ever exists.

namespace retape::cpu_backend {

inline constexpr int64_t small_query_block = 32;
inline constexpr int64_t large_query_block = 64;
inline constexpr int64_t key_block = 64;

struct HeadMask {
  const void* first;  ///< null if there is none
  bool is_bool;
  int64_t query_stride;
  int64_t key_stride;
};

template <class T>
struct HeadDropout {
  float p;
  T kept_scale;
  uint64_t seed;
  uint64_t first_block;
};

template <class T>
struct AttentionHead {
  int64_t query_block;  ///< the small or the large one
  int64_t queries;
  int64_t keys;
  int64_t features;
  int64_t value_features;
  StridedRows<T> query;
  StridedRows<T> key;
  StridedRows<T> value;
  StridedRows<T> output;
  HeadMask mask;
  T* shifts;
  T* factors;
  T scale;
  bool is_causal;
  HeadDropout<T> dropout;
};

/// The query's gradient is written. Those of key, value and mask are added to.
template <class T>
struct AttentionHeadGrads {
  StridedRows<T> query;
  StridedRows<T> key;
  StridedRows<T> value;
  StridedRows<T> mask;  ///< null if it is not wanted
  StridedRows<T> output;
};

/// `scratch` holds query_block * (features + value_features) elements. The backward reads the
/// output only if there is more than one block of keys.
template <class T>
struct AttentionLoops {
  void (*forward)(const AttentionHead<T>& head, int64_t first_query, T* scratch);
  void (*backward)(const AttentionHead<T>& head, const AttentionHeadGrads<T>& grads,
                   int64_t first_query, T* scratch);
  void (*copy_rows)(StridedRows<T> to, StridedRows<T> from, int64_t count, int64_t length);
};

}  // namespace retape::cpu_backend
