#pragma once

#include <cstdint>

#include "loops/stacks.h"

// Eigenvalues and singular values of stacks of tiny real matrices, for one thread.

namespace retape::cpu_backend {

/// Jacobi's method takes several times LAPACK's arithmetic. Beyond this side, that would make a
/// single matrix slower.
inline constexpr int64_t longest_side_by_jacobi = 6;

/// Square matrices that are stored by columns, and their results as the kernels write them.
struct StackSpectra {
  const double* a;
  double* values;
  double* left;   ///< the eigenvectors or U, or null; it may be `a`
  double* right;  ///< Vh, or null
  int64_t side;
  int64_t count;
};

struct JacobiLoops {
  StackFailure (*eigh)(const StackSpectra& stack);
  StackFailure (*svd)(const StackSpectra& stack);
};

}  // namespace retape::cpu_backend
