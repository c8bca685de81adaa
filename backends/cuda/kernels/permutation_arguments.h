#pragma once

#include "arguments.h"

namespace retape::gpu {

struct PermutationArguments {
  void* order;
  const int* pivots;
  Int64 count;
  Int64 rows;
  Int64 swaps;  ///< for each matrix
  bool inverse;
};

}  // namespace retape::gpu
