#pragma once

#include <cstdint>

// Forward and back substitution, for one thread.

namespace retape::cpu_backend {

/// Real systems as the kernels `solve_triangular` and `lu_solve` take them.
template <class T>
struct Substitution {
  T* b;
  const T* a;
  const int32_t*
      pivots;  ///< if there are some, `a` holds LU factors, and `upper` and `unit` are unused
  int64_t side;
  int64_t columns;  ///< of `b`, for each matrix
  bool upper;
  bool unit;
  bool transposed;
};

template <class T>
struct SubstitutionLoops {
  /// Solves `count` systems with a lane for each. Their sizes are within the limits in stacks.h.
  void (*stack)(const Substitution<T>& systems, int64_t count);
  /// Solves one system with a lane for each column. `scratch` has `panel_width` elements a row.
  void (*panels)(const Substitution<T>& system, T* scratch);
  int64_t panel_width;
};

}  // namespace retape::cpu_backend
