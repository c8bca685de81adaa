#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

RETAPE_API Tensor det(const Tensor& a);
RETAPE_API Slogdet slogdet(const Tensor& a);

/// These three read one triangle of a Hermitian matrix, and give the gradient for a Hermitian
/// change.
RETAPE_API Tensor cholesky(const Tensor& a, const UpperOptions& options = {});
RETAPE_API Eigh eigh(const Tensor& a, const EighOptions& options = {});
RETAPE_API Tensor eigvalsh(const Tensor& a, const EighOptions& options = {});

RETAPE_API Qr qr(const Tensor& a, const QrOptions& options = {});
RETAPE_API Svd svd(const Tensor& a, const SvdOptions& options = {});
RETAPE_API Tensor svdvals(const Tensor& a);

RETAPE_API Tensor matrix_exp(const Tensor& a);

RETAPE_API Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dims = {},
                              const ReduceOptions& options = {});
/// `ord` is "fro" or "nuc".
RETAPE_API Tensor matrix_norm(const Tensor& a, std::string_view ord = "fro",
                              const Dims& dims = {-2, -1}, const ReduceOptions& options = {});
/// `ord` is 1, 2 or infinity, or the negative of one.
RETAPE_API Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims = {-2, -1},
                              const ReduceOptions& options = {});

}  // namespace linalg

/// X with A X = B, from the Cholesky factor of A.
RETAPE_API Tensor cholesky_solve(const Tensor& b, const Tensor& factor,
                                 const linalg::UpperOptions& options = {});

/// The conjugate transpose. Of real numbers it is a view.
inline Tensor adjoint(const Tensor& a) { return a.conj().mT(); }

/// Matrices of zeros, with the last dim of `x` on a diagonal.
RETAPE_API Tensor diag_embed(const Tensor& x, int64_t offset = 0, int64_t dim1 = -2,
                             int64_t dim2 = -1);

}  // namespace retape
