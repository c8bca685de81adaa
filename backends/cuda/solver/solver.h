#pragma once

#include <cuda_runtime_api.h>

#include "retape/kernels/linalg.h"

// cuSOLVER and the libraries that it needs take hundreds of megabytes, so they are linked to a
// module of their own. This is all that the plugin sees of it.

namespace retape::cuda_backend {

/// Stored by columns without gaps, and aligned to its whole elements. It is absent without data.
struct Matrix {
  void* data = nullptr;
  DType dtype = float32;
  int rows = 0;
  int columns = 0;
};

/// The longest side that cuSOLVER's batched Jacobi routines accept.
inline constexpr int longest_jacobi_side = 32;

/// One thread's handles on one card, which must be current. The methods queue what the contract's
/// kernels do, for one matrix. All pointers are the card's, and a status is LAPACK's `info`.
class Solver {
 public:
  virtual ~Solver() = default;

  /// Sets the stream of the calls that follow, and the op that their errors name.
  virtual void prepare(cudaStream_t stream, const char* op) = 0;

  /// Leaves garbage above the diagonal, and may not report a NaN as a failure.
  virtual void cholesky(Matrix a, int* status) = 0;
  virtual void lu(Matrix a, int* pivots, int* status) = 0;
  virtual void lu_solve(Matrix b, Matrix factors, const int* pivots, bool adjoint) = 0;
  virtual void solve_triangular(Matrix b, Matrix a, kernels::Triangle triangle) = 0;
  virtual void qr(Matrix a, Matrix q) = 0;
  virtual void eigh(Matrix a, void* values, bool wants_vectors, int* status) = 0;
  virtual void svd(Matrix a, Matrix u, void* values, Matrix vh, int* status) = 0;
  /// Waits for the card.
  virtual void eig(Matrix a, void* values, Matrix vectors, int* status) = 0;

  // Jacobi's method, for `count` matrices from the given ones on.

  virtual void jacobi_eigh(int count, Matrix a, void* values, bool wants_vectors,
                           int* statuses) = 0;

  /// U and V must be allocated, as square matrices, even if they are not wanted. V is not
  /// transposed.
  virtual void jacobi_svd(int count, Matrix a, Matrix u, void* values, Matrix v, bool wants_vectors,
                          int* statuses) = 0;
};

}  // namespace retape::cuda_backend

/// The module's one exported function.
extern "C" RETAPE_API retape::cuda_backend::Solver* retape_backend_solver(int card);
