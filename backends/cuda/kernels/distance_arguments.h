#pragma once

#include "arguments.h"

namespace retape::gpu {

struct DistanceArguments {
  /// A block computes a square of results with this side.
  static constexpr int tile = 64;

  void* result;
  GemmArguments::Matrices a;
  GemmArguments::Matrices b;
  GemmArguments::Matrices grad;  ///< for the backward, as is the next
  GemmArguments::Matrices distances;
  Int64 pieces;
  Int64 batch;
  Int64 rows;
  Int64 columns;
  Int64 width;
};

}  // namespace retape::gpu
