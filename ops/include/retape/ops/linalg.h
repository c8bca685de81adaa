#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Matrices are the last two dims, and the dims before them a batch that broadcasts. The dtype is
// float32, float64 or a complex one, and "Hermitian" means symmetric for real numbers.

namespace retape {

/// A matrix that is singular, not positive-definite or not finite. It names the batch element.
struct RETAPE_API LinAlgError : Error {
  using Error::Error;
};

namespace linalg {

struct UpperOptions {
  bool upper = false;
};

struct SolveOptions {
  bool left = true;  ///< false solves X A = B
};

struct SolveTriangularOptions {
  bool upper = false;
  bool left = true;
  bool unitriangular = false;  ///< takes the diagonal to be ones
};

enum class QrMode : uint8_t { reduced, complete, r };

struct QrOptions {
  QrMode mode = QrMode::reduced;
};

struct EighOptions {
  char UPLO = 'L';  ///< the triangle that is read, 'L' or 'U'
};

struct SvdOptions {
  bool full_matrices = true;
};

/// Singular values up to `atol`, or up to `rtol` times the largest, count as zero. If neither is
/// given, `rtol` is the dtype's epsilon times the longer side.
struct PinvOptions {
  Bound atol = {};
  Bound rtol = {};
  bool hermitian = false;  ///< reads the lower triangle alone
};

/// `gels` uses QR and needs full rank. The others use the SVD, and differ in what they return.
enum class LstsqDriver : uint8_t { gels, gelsy, gelsd, gelss };

struct LstsqOptions {
  std::optional<double> rcond = {};  ///< as `rtol` of pinv
  LstsqDriver driver = LstsqDriver::gelsy;
};

/// The options of lu_solve.
struct LuSolveOptions {
  bool left = true;      ///< false solves X A = B
  bool adjoint = false;  ///< solves with the conjugate transpose of A
};

/// The options of cholesky_ex.
struct CholeskyExOptions {
  bool upper = false;
  bool check_errors = false;  ///< throws as cholesky does
};

/// A matrix that is not positive-definite has a factor of NaNs.
struct CholeskyEx {
  Tensor L;
  Tensor info;  ///< int32: the order of the first leading minor that is not positive, or zero
};

/// A = P L U, with a permutation matrix P and ones on the diagonal of L.
struct Lu {
  Tensor P;
  Tensor L;
  Tensor U;
};

/// The same factors as LAPACK packs them.
struct LuFactor {
  Tensor LU;      ///< U, and below its diagonal L
  Tensor pivots;  ///< int32: the row, counted from 1, that each row was swapped with in turn
};

/// Both are complex. The values are in no order, and the vectors are columns of length 1.
struct Eig {
  Tensor eigenvalues;
  Tensor eigenvectors;
};

struct Qr {
  Tensor Q;  ///< empty in mode r
  Tensor R;
};

/// A = U diag(S) Vh, with S descending.
struct Svd {
  Tensor U;
  Tensor S;
  Tensor Vh;
};

/// The values ascend, and the vectors are columns.
struct Eigh {
  Tensor eigenvalues;
  Tensor eigenvectors;
};

struct Slogdet {
  Tensor sign;
  Tensor logabsdet;
};

/// What a driver does not give is empty.
struct Lstsq {
  Tensor solution;
  Tensor residuals;        ///< squared; of tall matrices that all have full rank, not from gelsy
  Tensor rank;             ///< not from gels
  Tensor singular_values;  ///< from gelsd and gelss
};

/// X with A X = B. `b` holds vectors if it is one, or has the shape of `a` without its last dim.
RETAPE_API Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options = {});
RETAPE_API Tensor solve_triangular(const Tensor& a, const Tensor& b,
                                   const SolveTriangularOptions& options);
RETAPE_API Lstsq lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options = {});
RETAPE_API Tensor inv(const Tensor& a);
RETAPE_API Tensor pinv(const Tensor& a, const PinvOptions& options = {});

/// How many singular values count, by the tolerances of pinv. The result is int64.
RETAPE_API Tensor matrix_rank(const Tensor& a, const PinvOptions& options = {});

/// Gaussian elimination with partial pivoting, of matrices of any shape and rank.
RETAPE_API Lu lu(const Tensor& a);
/// The same in packed form. It throws at a pivot of zero.
RETAPE_API LuFactor lu_factor(const Tensor& a);
/// X with A X = B, from what lu_factor gave for the square A.
RETAPE_API Tensor lu_solve(const Tensor& factors, const Tensor& pivots, const Tensor& b,
                           const LuSolveOptions& options = {});

RETAPE_API Tensor det(const Tensor& a);
RETAPE_API Slogdet slogdet(const Tensor& a);

/// These three read one triangle of a Hermitian matrix, and give the gradient for a Hermitian
/// change.
RETAPE_API Tensor cholesky(const Tensor& a, const UpperOptions& options = {});
RETAPE_API Eigh eigh(const Tensor& a, const EighOptions& options = {});
RETAPE_API Tensor eigvalsh(const Tensor& a, const EighOptions& options = {});

/// As cholesky, but it tells which matrices are not positive-definite in place of throwing.
RETAPE_API CholeskyEx cholesky_ex(const Tensor& a, const CholeskyExOptions& options = {});

/// The eigenvalues and right eigenvectors of any square matrix.
RETAPE_API Eig eig(const Tensor& a);
/// The eigenvalues alone.
RETAPE_API Tensor eigvals(const Tensor& a);

RETAPE_API Qr qr(const Tensor& a, const QrOptions& options = {});
RETAPE_API Svd svd(const Tensor& a, const SvdOptions& options = {});
RETAPE_API Tensor svdvals(const Tensor& a);

RETAPE_API Tensor matrix_exp(const Tensor& a);
/// The product of `n` copies of the matrix, or of its inverse if `n` is negative.
RETAPE_API Tensor matrix_power(const Tensor& a, int64_t n);
/// The product of matrices, bracketed for the least work. The first and last may be vectors.
RETAPE_API Tensor multi_dot(const std::vector<Tensor>& tensors);

/// The dot products along one dim, with `x` conjugated. The two broadcast.
RETAPE_API Tensor vecdot(const Tensor& x, const Tensor& y, int64_t dim = -1);
/// The cross products along a dim of size 3.
RETAPE_API Tensor cross(const Tensor& x, const Tensor& other, int64_t dim = -1);

RETAPE_API Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dims = {},
                              const ReduceOptions& options = {});
/// `ord` is "fro" or "nuc".
RETAPE_API Tensor matrix_norm(const Tensor& a, std::string_view ord = "fro",
                              const Dims& dims = {-2, -1}, const ReduceOptions& options = {});
/// `ord` is 1, 2 or infinity, or the negative of one.
RETAPE_API Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims = {-2, -1},
                              const ReduceOptions& options = {});

/// The root of the sum of squares, over one dim, two or all.
RETAPE_API Tensor norm(const Tensor& a, std::nullopt_t ord = std::nullopt, const Dims& dims = {},
                       const ReduceOptions& options = {});
/// vector_norm over one dim, and matrix_norm over two. Without dims, `a` is a vector or a matrix.
RETAPE_API Tensor norm(const Tensor& a, double ord, const Dims& dims = {},
                       const ReduceOptions& options = {});
/// matrix_norm with "fro" or "nuc".
RETAPE_API Tensor norm(const Tensor& a, std::string_view ord, const Dims& dims = {},
                       const ReduceOptions& options = {});

/// The condition number: the matrix_norm of a matrix times that of its inverse. Unless `p` is 2 or
/// -2, the matrix must be square.
RETAPE_API Tensor cond(const Tensor& a, double p = 2);
/// The same in the norm "fro" or "nuc".
RETAPE_API Tensor cond(const Tensor& a, std::string_view p);

}  // namespace linalg

/// X with A X = B, from the Cholesky factor of A.
RETAPE_API Tensor cholesky_solve(const Tensor& b, const Tensor& factor,
                                 const linalg::UpperOptions& options = {});

/// The inverse of A, from its Cholesky factor.
RETAPE_API Tensor cholesky_inverse(const Tensor& factor, const linalg::UpperOptions& options = {});

/// The logarithm of the determinant. It is NaN where a real determinant is negative.
RETAPE_API Tensor logdet(const Tensor& a);

/// What lu_unpack computes. The other results are empty.
struct LuUnpackOptions {
  bool unpack_data = true;    ///< L and U
  bool unpack_pivots = true;  ///< P
};

/// The results of lu_unpack.
using LuUnpack = linalg::Lu;

/// The three matrices that linalg::lu_factor has packed.
RETAPE_API LuUnpack lu_unpack(const Tensor& factors, const Tensor& pivots,
                              const LuUnpackOptions& options = {});

/// The options of triangular_solve.
struct TriangularSolveOptions {
  bool upper = true;
  bool transpose = false;      ///< solves with the transpose of A, which is not conjugated
  bool unitriangular = false;  ///< takes the diagonal to be ones
};

/// The results of triangular_solve.
struct TriangularSolve {
  Tensor solution;
  Tensor cloned_coefficient;  ///< a copy of A, in the batch of the solution
};

/// The older form of linalg::solve_triangular, which takes B first.
RETAPE_API TriangularSolve triangular_solve(const Tensor& b, const Tensor& a,
                                            const TriangularSolveOptions& options = {});

/// The conjugate transpose. Of real numbers it is a view.
inline Tensor adjoint(const Tensor& a) { return a.conj().mT(); }

/// Matrices of zeros, with the last dim of `x` on a diagonal.
RETAPE_API Tensor diag_embed(const Tensor& x, int64_t offset = 0, int64_t dim1 = -2,
                             int64_t dim2 = -1);

}  // namespace retape
