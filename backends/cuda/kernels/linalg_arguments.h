#pragma once

#include "arguments.h"

namespace retape::gpu {

/// A batch of matrices, stored by columns without gaps. What a kernel does not use is null.
struct MatricesArguments {
  void* a;
  Int64 count;
  int rows;
  int columns;
  int* statuses;  ///< one for each matrix: the position at which it failed, or zero
  int* pivots;
  void* q;
  int q_columns;
  bool hermitian;
};

struct DeterminantArguments {
  void* factors;
  const int* pivots;
  void* determinants;
  void* cofactors;
  Int64 count;
  int side;
  double smallest_normal;
};

struct SubstituteArguments {
  void* b;
  void* a;
  const int* pivots;  ///< if there are some, `a` holds LU factors, and `transposed` conjugates too
  Int64 columns;      ///< of all of `b`
  Int64 columns_per_matrix;
  int side;
  bool upper;
  bool unit;
  bool transposed;
};

}  // namespace retape::gpu
