#pragma once

#include "arguments.h"

namespace retape::gpu {

/// A block is a square of this many threads a side.
inline constexpr int attention_side = 16;

/// The side of a tile of scores. It is smaller for doubles, whose full-sized tile would not fit in
/// shared memory.
constexpr int attention_tile(Int64 element_size) { return element_size == 8 ? 32 : 64; }

/// What a launch computes.
enum AttentionPhase : int { forward_phase, query_grad_phase, key_grad_phase, value_grad_phase };

/// Four dims, with strides in elements.
struct Tensor4d {
  void* data;
  Int64 strides[4];
};

struct AttentionArguments {
  Tensor4d result;
  Tensor4d query;
  Tensor4d key;
  Tensor4d value;
  Tensor4d mask;
  Tensor4d grad;
  Tensor4d mask_grad;  ///< with a row for each query, or for each thread along a block's side
  Int64 mask_grad_rows;
  void* statistics;
  const void* delta;  ///< each query's output times that output's gradient
  const Uint64* seed;
  Int64 samples;
  Int64 heads;
  Int64 group;  ///< how many heads share a key and a value
  Int64 queries;
  Int64 keys;
  Int64 features;
  Int64 value_features;
  double scale;
  double kept_scale;
  float dropout_p;
  bool is_causal;
  bool mask_is_bool;
};

}  // namespace retape::gpu
