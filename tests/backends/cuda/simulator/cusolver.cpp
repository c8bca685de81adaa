// cuSOLVER's dense routines and cuBLAS's trsm. Nothing of the real libraries runs, since their
// handles need a card. Invented here: the lengths of the working memory, and that Jacobi's method
// does not converge on a singular matrix.

#include <algorithm>
#include <cmath>

#include "lapack.h"
#include "streams.h"

#pragma GCC visibility push(default)
#include <cusolverDn.h>
#pragma GCC visibility pop

namespace simulator {

struct SolverHandle {
  int card = current_card();
  cudaStream_t stream = nullptr;
};

struct JacobiSettings {
  bool sorts = false;
};

}  // namespace simulator

struct cusolverDnContext : simulator::SolverHandle {};
struct cublasContext : simulator::SolverHandle {};
struct syevjInfo : simulator::JacobiSettings {};
struct gesvdjInfo : simulator::JacobiSettings {};
struct cusolverDnParams {};

namespace simulator {
namespace {

using Handle = cusolverDnHandle_t;
using Status = cusolverStatus_t;
using Fill = cublasFillMode_t;
using Job = cusolverEigMode_t;
using Values = std::vector<Complex>;

enum Routine : uint8_t { potrf = 1, getrf, geqrf, orgqr, syevd, syevj, gesvd, gesvdj, geev };

void expect(bool condition) { insist(condition, CUSOLVER_STATUS_INVALID_VALUE); }

void check_handle(const SolverHandle* handle) {
  if (!handle || handle->card != current_card()) die("a solver's handle is not this card's");
  forbid_capture(handle->stream);
}

Status solver_call(Handle handle, const auto& body) {
  return library_call<CUSOLVER_STATUS_EXECUTION_FAILED>([&] {
    check_handle(handle);
    body();
  });
}

Status plain_call(const auto& body) { return library_call<CUSOLVER_STATUS_INTERNAL_ERROR>(body); }

/// The length differs by routine and size, so that a caller that asks the wrong query fails.
int work_length(Routine routine, int m, int n, int count = 1) {
  return (routine * m + (9 - routine) * n + 40) * count;
}

Status tell_length(Handle handle, int* length, Routine routine, int m, int n, int count = 1) {
  return solver_call(handle, [&] { *length = work_length(routine, m, n, count); });
}

template <class T>
CardMatrix<T> matrix(const T* data, int rows, int columns, int leading) {
  expect(rows > 0 && columns > 0 && leading >= rows);
  return {data, rows, columns, leading, "cuSOLVER"};
}

template <class T>
CardMatrix<T> vector(const T* data, int length) {
  return matrix(data, length, 1, length);
}

/// Queues `compute(i)` for each matrix, and stores the status that it returns.
template <class T>
void queue(Handle handle, CardMatrix<T> work, int* info, int count, const auto& compute) {
  enqueue(handle->stream, [=, statuses = vector(info, 1)] {
    work.poison();
    for (int i = 0; i < count; ++i) statuses[i].write(std::vector<int>{compute(i)});
  });
}

template <class T>
CardMatrix<T> workspace(T* work, int length, int needed) {
  expect(length >= needed);
  return vector(work, length);
}

char letter(Fill fill) { return fill == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L'; }
char letter(cublasOperation_t operation) { return "NTC"[operation]; }

/// Calls a routine that ends in `info`.
int lapack(const char* name, auto&&... arguments) {
  int info = 0;
  fortran(name, arguments..., &info);
  return info;
}

/// Enough working memory for any of LAPACK's routines here.
int ample(int m, int n) { return 64 * (m + n); }

Values finite(Values values) {
  for (const Complex x : values) {
    if (!std::isfinite(x.real()) || !std::isfinite(x.imag())) {
      die("cuSOLVER was asked to iterate on an infinity or NaN");
    }
  }
  return values;
}

bool is_singular(const std::vector<double>& values) {
  return std::ranges::any_of(values, [](double x) { return x == 0; });
}

void check_jacobi(const JacobiSettings* settings, int m, int n, int count) {
  expect(settings && m <= 32 && n <= 32 && count > 0 && count < 32000);
  if (!settings->sorts) die("unsorted results of Jacobi's method are not simulated");
}

// ---- The routines

template <class T>
Status cholesky(Handle handle, Fill fill, int n, T* data, int lda, T* work, int length, int* info) {
  return solver_call(handle, [&] {
    const auto a = matrix(data, n, n, lda);
    queue(handle, workspace(work, length, work_length(potrf, n, n)), info, 1, [=](int /*i*/) {
      Values x = a.read();
      const int status = lapack("zpotrf_", letter(fill), n, x, n);
      a.write(x);
      return status;
    });
  });
}

template <class T>
Status lu(Handle handle, int m, int n, T* data, int lda, T* work, int* swaps, int* info) {
  return solver_call(handle, [&] {
    const auto a = matrix(data, m, n, lda);
    const auto pivots = vector(swaps, std::min(m, n));
    queue(handle, vector(work, work_length(getrf, m, n)), info, 1, [=](int /*i*/) {
      Values x = a.read();
      std::vector<int> rows(std::min(m, n));
      const int status = lapack("zgetrf_", m, n, x, m, rows);
      a.write(x);
      pivots.write(rows);
      return status;
    });
  });
}

template <class T>
Status lu_solve(Handle handle, cublasOperation_t operation, int n, int columns, const T* factors,
                int lda, const int* swaps, T* data, int ldb, int* info) {
  return solver_call(handle, [&] {
    const auto a = matrix(factors, n, n, lda);
    const auto b = matrix(data, n, columns, ldb);
    const auto pivots = vector(swaps, n);
    queue(handle, vector(info, 1), info, 1, [=](int /*i*/) {
      std::vector<int> rows;
      for (const Complex row : pivots.read()) {
        if (row.real() < 1 || row.real() > n) die("getrs was given the pivot %g", row.real());
        rows.push_back(static_cast<int>(row.real()));
      }
      Values x = b.read();
      const int status = lapack("zgetrs_", letter(operation), n, columns, a.read(), n, rows, x, n);
      b.write(x);
      return status;
    });
  });
}

template <class T>
cublasStatus_t solve_triangular(cublasHandle_t handle, cublasSideMode_t side, Fill fill,
                                cublasOperation_t operation, cublasDiagType_t diagonal, int m,
                                int n, const T* alpha, const T* triangle, int lda, T* data,
                                int ldb) {
  return library_call<CUBLAS_STATUS_EXECUTION_FAILED>([&] {
    check_handle(handle);
    if (side != CUBLAS_SIDE_LEFT || as_complex(*alpha) != 1.0) {
      die("trsm is simulated only from the left, with an alpha of one");
    }
    insist(m > 0 && n > 0 && lda >= m && ldb >= m, CUBLAS_STATUS_INVALID_VALUE);
    enqueue(handle->stream, [=, a = matrix(triangle, m, m, lda), b = matrix(data, m, n, ldb)] {
      Values x = b.read();
      fortran("ztrsm_", 'L', letter(fill), letter(operation),
              diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', m, n, Values{1}, a.read(), m, x, m);
      b.write(x);
    });
  });
}

template <class T>
Status reflect(Handle handle, int m, int n, T* data, int lda, T* tau, T* work, int length,
               int* info) {
  return solver_call(handle, [&] {
    const auto a = matrix(data, m, n, lda);
    const auto scales = vector(tau, std::min(m, n));
    queue(handle, workspace(work, length, work_length(geqrf, m, n)), info, 1, [=](int /*i*/) {
      Values x = a.read();
      Values found(std::min(m, n));
      const int status = lapack("zgeqrf_", m, n, x, m, found, Values(ample(m, n)), ample(m, n));
      a.write(x);
      scales.write(found);
      return status;
    });
  });
}

template <class T>
Status form_q(Handle handle, int m, int n, int k, T* data, int lda, const T* tau, T* work,
              int length, int* info) {
  return solver_call(handle, [&] {
    expect(m >= n && n >= k);
    const auto a = matrix(data, m, n, lda);
    const auto scales = vector(tau, k);
    queue(handle, workspace(work, length, work_length(orgqr, m, n)), info, 1, [=](int /*i*/) {
      Values x = a.read();
      const int status =
          lapack("zungqr_", m, n, k, x, m, scales.read(), Values(ample(m, n)), ample(m, n));
      a.write(x);
      return status;
    });
  });
}

template <class T, class Real>
Status eigh(Routine routine, Handle handle, Job job, Fill fill, int n, T* data, int lda, Real* w,
            T* work, int length, int* info, syevjInfo_t settings = nullptr, int count = 1) {
  return solver_call(handle, [&] {
    if (routine == syevj) check_jacobi(settings, n, n, count);
    const auto a = matrix(data, n, n, lda);
    const auto values = vector(w, n);
    const auto room = workspace(work, length, work_length(routine, n, n, count));
    queue(handle, room, info, count, [=](int i) {
      Values x = finite(a[i].read());
      std::vector<double> found(n);
      const int status = lapack("zheev_", 'V', letter(fill), n, x, n, found, Values(ample(n, n)),
                                ample(n, n), Values(ample(n, n)));
      a[i].poison();
      values[i].poison();
      if (routine == syevj && is_singular(found)) return n + 1;
      if (job == CUSOLVER_EIG_MODE_VECTOR) a[i].write(x);
      values[i].write(found);
      return status;
    });
  });
}

struct Svd {
  /// With the square U.
  Svd(const Values& a, int m, int n)
      : u(size_t{1} * m * m), values(std::min(m, n)), vh(size_t{1} * n * n) {
    status = lapack("zgesvd_", 'A', 'A', m, n, finite(a), m, values, u, m, vh, n,
                    Values(ample(m, n)), ample(m, n), Values(ample(m, n)));
  }

  Values u;
  std::vector<double> values;
  Values vh;
  int status;
};

template <class T, class Real>
Status svd(Handle handle, signed char job_u, signed char job_vh, int m, int n, T* data, int lda,
           Real* s, T* left, int ldu, T* right, int ldvh, T* work, int length, Real* rwork,
           int* info) {
  return solver_call(handle, [&] {
    expect(m >= n && ldu >= m && ldvh >= n);
    if (job_u != job_vh || (job_u != 'A' && job_u != 'S' && job_u != 'N')) {
      die("gesvd is simulated only with both jobs A, S or N");
    }
    const auto a = matrix(data, m, n, lda);
    const auto values = vector(s, n);
    const auto unconverged = vector(rwork, std::max(n - 1, 1));
    const auto u = job_u == 'N' ? a : matrix(left, m, job_u == 'A' ? m : n, ldu);
    const auto vh = job_u == 'N' ? a : matrix(right, n, n, ldvh);
    queue(handle, workspace(work, length, work_length(gesvd, m, n)), info, 1, [=](int /*i*/) {
      const Svd found(a.read(), m, n);
      a.poison();
      unconverged.poison();
      values.write(found.values);
      if (job_u != 'N') u.write(found.u);
      if (job_u != 'N') vh.write(found.vh);
      return found.status;
    });
  });
}

template <class T, class Real>
Status jacobi_svd(Handle handle, Job job, int m, int n, T* data, int lda, Real* s, T* left, int ldu,
                  T* right, int ldv, T* work, int length, int* info, gesvdjInfo_t settings,
                  int count) {
  return solver_call(handle, [&] {
    check_jacobi(settings, m, n, count);
    const auto a = matrix(data, m, n, lda);
    const auto values = vector(s, std::min(m, n));
    const auto u = matrix(left, m, m, ldu);
    const auto v = matrix(right, n, n, ldv);
    const auto room = workspace(work, length, work_length(gesvdj, m, n, count));
    queue(handle, room, info, count, [=](int i) {
      const Svd found(a[i].read(), m, n);
      for (const auto& overwritten : {a, u, v}) overwritten[i].poison();
      values[i].poison();
      if (is_singular(found.values)) return std::min(m, n) + 1;
      values[i].write(found.values);
      if (job == CUSOLVER_EIG_MODE_NOVECTOR) return found.status;
      Values adjoint(found.vh.size());
      for (int at = 0; at < n * n; ++at) adjoint[at] = std::conj(found.vh[at % n * n + at / n]);
      u[i].write(found.u);
      v[i].write(adjoint);
      return found.status;
    });
  });
}

/// The arguments that geev and the query for its working memory share.
struct GeneralProblem {
  cusolverDnParams_t settings;
  Job left;
  Job right;
  int64_t n;
  cudaDataType types[5];  ///< of A, the values, the left and right vectors, and the arithmetic
  int64_t lda;
  int64_t ldvl;
  int64_t ldvr;

  void check() const {
    expect(settings && left == CUSOLVER_EIG_MODE_NOVECTOR && n > 0 && lda >= n && ldvl >= 1);
    expect(ldvr >= (right == CUSOLVER_EIG_MODE_VECTOR ? n : 1));
    expect(types[2] == types[0] && types[3] == types[0] && types[4] == types[0]);
    const bool is_single = types[0] == CUDA_R_32F || types[0] == CUDA_C_32F;
    if (types[1] != (is_single ? CUDA_C_32F : CUDA_C_64F)) {
      die("geev is simulated only with complex values");
    }
  }
  size_t device_bytes() const { return 16 * work_length(geev, n, n); }
  size_t host_bytes() const { return 8 * work_length(geev, n, 0); }
};

/// A real matrix needs the real routine, since only that gives exactly conjugate pairs.
int real_geev(const Values& a, int n, Values& values, Values& vectors) {
  std::vector<double> reals;
  for (const Complex x : a) reals.push_back(x.real());
  std::vector<double> real_parts(n);
  std::vector<double> imaginary_parts(n);
  std::vector<double> packed(a.size());
  const int status = lapack("dgeev_", 'N', 'V', n, reals, n, real_parts, imaginary_parts, packed, 1,
                            packed, n, Values(ample(n, n)), ample(n, n));
  for (int j = 0; j < n; ++j) values[j] = {real_parts[j], imaginary_parts[j]};
  vectors.assign(packed.begin(), packed.end());
  return status;
}

template <class T, class Value>
void eig(Handle handle, const GeneralProblem& problem, void* data, void* w, void* right,
         CardMatrix<char> work, int* info) {
  const int n = problem.n;
  const bool wants_vectors = problem.right == CUSOLVER_EIG_MODE_VECTOR;
  const auto a = matrix(static_cast<T*>(data), n, n, problem.lda);
  const auto values = vector(static_cast<Value*>(w), n);
  const auto vectors = wants_vectors ? matrix(static_cast<T*>(right), n, n, problem.ldvr) : a;
  queue(handle, work, info, 1, [=](int /*i*/) {
    const Values x = finite(a.read());
    Values found(n);
    Values columns(x.size());
    const int status = std::is_arithmetic_v<T>
                           ? real_geev(x, n, found, columns)
                           : lapack("zgeev_", 'N', 'V', n, Values(x), n, found, columns, 1, columns,
                                    n, Values(ample(n, n)), ample(n, n), Values(n));
    a.poison();
    values.write(found);
    if (wants_vectors) vectors.write(columns);
    return status;
  });
}

}  // namespace
}  // namespace simulator

using namespace simulator;

Status cusolverDnCreateParams(cusolverDnParams_t* settings) {
  return plain_call([&] { *settings = new cusolverDnParams; });
}

Status cusolverDnDestroyParams(cusolverDnParams_t settings) {
  return plain_call([&] { delete settings; });
}

Status cusolverDnXgeev_bufferSize(Handle handle, cusolverDnParams_t settings, Job left, Job right,
                                  int64_t n, cudaDataType of_a, const void* /*a*/, int64_t lda,
                                  cudaDataType of_w, const void* /*w*/, cudaDataType of_vl,
                                  const void* /*vl*/, int64_t ldvl, cudaDataType of_vr,
                                  const void* /*vr*/, int64_t ldvr, cudaDataType computed,
                                  size_t* device_bytes, size_t* host_bytes) {
  return solver_call(handle, [&] {
    const GeneralProblem problem{settings, left, right, n, {of_a, of_w, of_vl, of_vr, computed},
                                 lda,      ldvl, ldvr};
    problem.check();
    *device_bytes = problem.device_bytes();
    *host_bytes = problem.host_bytes();
  });
}

Status cusolverDnXgeev(Handle handle, cusolverDnParams_t settings, Job left, Job right, int64_t n,
                       cudaDataType of_a, void* a, int64_t lda, cudaDataType of_w, void* w,
                       cudaDataType of_vl, void* /*vl*/, int64_t ldvl, cudaDataType of_vr, void* vr,
                       int64_t ldvr, cudaDataType computed, void* work, size_t device_bytes,
                       void* host_work, size_t host_bytes, int* info) {
  return solver_call(handle, [&] {
    const GeneralProblem problem{settings, left, right, n, {of_a, of_w, of_vl, of_vr, computed},
                                 lda,      ldvl, ldvr};
    problem.check();
    expect(host_work && host_bytes >= problem.host_bytes());
    std::memset(host_work, 0xff, host_bytes);
    const auto room = workspace(static_cast<char*>(work), device_bytes, problem.device_bytes());
    switch (of_a) {
      case CUDA_R_32F: return eig<float, cuComplex>(handle, problem, a, w, vr, room, info);
      case CUDA_R_64F: return eig<double, cuDoubleComplex>(handle, problem, a, w, vr, room, info);
      case CUDA_C_32F: return eig<cuComplex, cuComplex>(handle, problem, a, w, vr, room, info);
      case CUDA_C_64F:
        return eig<cuDoubleComplex, cuDoubleComplex>(handle, problem, a, w, vr, room, info);
      default: return expect(false);
    }
  });
}

// clang-format off
Status cusolverDnCreate(Handle* handle) {
  return plain_call([&] { *handle = new cusolverDnContext; });
}
Status cusolverDnSetStream(Handle handle, cudaStream_t stream) {
  return plain_call([&] { handle->stream = stream; });
}
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return library_call<CUBLAS_STATUS_NOT_INITIALIZED>([&] { *handle = new cublasContext; });
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return library_call<CUBLAS_STATUS_NOT_INITIALIZED>([&] { handle->stream = stream; });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SIMULATOR_SETTINGS(Name, name) \
  Status cusolverDnCreate##Name##Info(name##Info_t* settings) { \
    return plain_call([&] { *settings = new name##Info; }); } \
  Status cusolverDnDestroy##Name##Info(name##Info_t settings) { \
    return plain_call([&] { delete settings; }); } \
  Status cusolverDnX##name##SetSortEig(name##Info_t settings, int sorts) { \
    return plain_call([&] { settings->sorts = sorts != 0; }); }

#define SIMULATOR_ROUTINES(X, T, Real, ORGQR, SY) \
  Status cusolverDn##X##potrf_bufferSize(Handle h, Fill, int n, T*, int, int* length) { \
    return tell_length(h, length, potrf, n, n); } \
  Status cusolverDn##X##potrf(Handle h, Fill fill, int n, T* a, int lda, T* work, int length, \
                              int* info) { \
    return cholesky(h, fill, n, a, lda, work, length, info); } \
  Status cusolverDn##X##getrf_bufferSize(Handle h, int m, int n, T*, int, int* length) { \
    return tell_length(h, length, getrf, m, n); } \
  Status cusolverDn##X##getrf(Handle h, int m, int n, T* a, int lda, T* work, int* pivots, \
                              int* info) { \
    return lu(h, m, n, a, lda, work, pivots, info); } \
  Status cusolverDn##X##getrs(Handle h, cublasOperation_t operation, int n, int columns, \
                              const T* a, int lda, const int* pivots, T* b, int ldb, int* info) { \
    return lu_solve(h, operation, n, columns, a, lda, pivots, b, ldb, info); } \
  cublasStatus_t cublas##X##trsm_v2(cublasHandle_t h, cublasSideMode_t side, Fill fill, \
                                    cublasOperation_t operation, cublasDiagType_t diagonal, int m, \
                                    int n, const T* alpha, const T* a, int lda, T* b, int ldb) { \
    return solve_triangular(h, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb); } \
  Status cusolverDn##X##geqrf_bufferSize(Handle h, int m, int n, T*, int, int* length) { \
    return tell_length(h, length, geqrf, m, n); } \
  Status cusolverDn##X##geqrf(Handle h, int m, int n, T* a, int lda, T* tau, T* work, int length, \
                              int* info) { \
    return reflect(h, m, n, a, lda, tau, work, length, info); } \
  Status cusolverDn##X##ORGQR##_bufferSize(Handle h, int m, int n, int, const T*, int, const T*, \
                                           int* length) { \
    return tell_length(h, length, orgqr, m, n); } \
  Status cusolverDn##X##ORGQR(Handle h, int m, int n, int k, T* a, int lda, const T* tau, \
                                T* work, int length, int* info) { \
    return form_q(h, m, n, k, a, lda, tau, work, length, info); } \
  Status cusolverDn##X##SY##evd_bufferSize(Handle h, Job, Fill, int n, const T*, int, const Real*, \
                                           int* length) { \
    return tell_length(h, length, syevd, n, n); } \
  Status cusolverDn##X##SY##evd(Handle h, Job job, Fill fill, int n, T* a, int lda, Real* w, \
                                T* work, int length, int* info) { \
    return eigh(syevd, h, job, fill, n, a, lda, w, work, length, info); } \
  Status cusolverDn##X##SY##evjBatched_bufferSize(Handle h, Job, Fill, int n, const T*, int, \
                                                  const Real*, int* length, syevjInfo_t, int count) { \
    return tell_length(h, length, syevj, n, n, count); } \
  Status cusolverDn##X##SY##evjBatched(Handle h, Job job, Fill fill, int n, T* a, int lda, Real* w, \
                                       T* work, int length, int* info, syevjInfo_t settings, \
                                       int count) { \
    return eigh(syevj, h, job, fill, n, a, lda, w, work, length, info, settings, count); } \
  Status cusolverDn##X##gesvd_bufferSize(Handle h, int m, int n, int* length) { \
    return tell_length(h, length, gesvd, m, n); } \
  Status cusolverDn##X##gesvd(Handle h, signed char job_u, signed char job_vh, int m, int n, T* a, \
                              int lda, Real* s, T* u, int ldu, T* vh, int ldvh, T* work, \
                              int length, Real* rwork, int* info) { \
    return svd(h, job_u, job_vh, m, n, a, lda, s, u, ldu, vh, ldvh, work, length, rwork, info); } \
  Status cusolverDn##X##gesvdjBatched_bufferSize(Handle h, Job, int m, int n, const T*, int, \
                                                 const Real*, const T*, int, const T*, int, \
                                                 int* length, gesvdjInfo_t, int count) { \
    return tell_length(h, length, gesvdj, m, n, count); } \
  Status cusolverDn##X##gesvdjBatched(Handle h, Job job, int m, int n, T* a, int lda, Real* s, T* u, \
                                      int ldu, T* v, int ldv, T* work, int length, int* info, \
                                      gesvdjInfo_t settings, int count) { \
    return jacobi_svd(h, job, m, n, a, lda, s, u, ldu, v, ldv, work, length, info, settings, count); }
// NOLINTEND(bugprone-macro-parentheses)

SIMULATOR_SETTINGS(Syevj, syevj)
SIMULATOR_SETTINGS(Gesvdj, gesvdj)
SIMULATOR_ROUTINES(S, float, float, orgqr, sy)
SIMULATOR_ROUTINES(D, double, double, orgqr, sy)
SIMULATOR_ROUTINES(C, cuComplex, float, ungqr, he)
SIMULATOR_ROUTINES(Z, cuDoubleComplex, double, ungqr, he)
// clang-format on
