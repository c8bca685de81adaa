#pragma once

#include <cusolverDn.h>

#include "solver.h"

// Each dtype's functions under one set of names. These are the calls with 32-bit sizes, since the
// others cannot form Q and take pivots of 64 bits. geev has no such call, and so is not here.

namespace retape::cuda_backend {

#define RETAPE_ROUTINE(name, function)   \
  static constexpr auto name = function; \
  static constexpr auto name##_length = function##_bufferSize;

#define RETAPE_ROUTINES(letter, Type, RealType, orthogonal, symmetric)            \
  struct Routines##letter {                                                       \
    using T = Type;                                                               \
    using Real = RealType;                                                        \
    static T* data(const Matrix& matrix) { return static_cast<T*>(matrix.data); } \
    static Real* reals(void* values) { return static_cast<Real*>(values); }       \
    static constexpr auto trsm = cublas##letter##trsm_v2;                         \
    static constexpr auto getrs = cusolverDn##letter##getrs;                      \
    RETAPE_ROUTINE(potrf, cusolverDn##letter##potrf)                              \
    RETAPE_ROUTINE(getrf, cusolverDn##letter##getrf)                              \
    RETAPE_ROUTINE(geqrf, cusolverDn##letter##geqrf)                              \
    RETAPE_ROUTINE(orgqr, cusolverDn##letter##orthogonal)                         \
    RETAPE_ROUTINE(syevd, cusolverDn##letter##symmetric##evd)                     \
    RETAPE_ROUTINE(syevj, cusolverDn##letter##symmetric##evjBatched)              \
    RETAPE_ROUTINE(gesvd, cusolverDn##letter##gesvd)                              \
    RETAPE_ROUTINE(gesvdj, cusolverDn##letter##gesvdjBatched)                     \
  };

RETAPE_ROUTINES(S, float, float, orgqr, sy)
RETAPE_ROUTINES(D, double, double, orgqr, sy)
RETAPE_ROUTINES(C, cuComplex, float, ungqr, he)
RETAPE_ROUTINES(Z, cuDoubleComplex, double, ungqr, he)

/// Calls `body` with the dtype's routines.
template <class Body>
void with_routines(DType dtype, const Body& body) {
  switch (dtype) {
    case float32: return body(RoutinesS());
    case float64: return body(RoutinesD());
    case complex64: return body(RoutinesC());
    default: return body(RoutinesZ());
  }
}

}  // namespace retape::cuda_backend
