#include "solver.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "libraries/calls.h"
#include "routines.h"

namespace retape::cuda_backend {
namespace {

constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

cusolverEigMode_t job(bool wants_vectors) {
  return wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

cudaDataType data_type(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? CUDA_C_32F : CUDA_C_64F;
  return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
}

// cuSOLVER has no function that names a status.
std::string explain(cusolverStatus_t status) {
  switch (status) {
    case CUSOLVER_STATUS_NOT_INITIALIZED: return "it could not start";
    case CUSOLVER_STATUS_ALLOC_FAILED: return "it is out of memory";
    case CUSOLVER_STATUS_INVALID_VALUE: return "it refuses the sizes";
    case CUSOLVER_STATUS_ARCH_MISMATCH: return "it does not support this card";
    case CUSOLVER_STATUS_EXECUTION_FAILED: return "a kernel did not run";
    default: return fmt::format("status {}", static_cast<int>(status));
  }
}

/// Device memory for a library call. Like any tensor, it may be freed while the call is still
/// queued, because it is reused only in stream order.
template <class T>
class DeviceBuffer {
 public:
  DeviceBuffer(Device card, int64_t count)
      : memory_(detail::make_empty(std::max<int64_t>(count, 1) * sizeof(T), uint8, card)) {}

  T* data() const { return static_cast<T*>(memory_.data_ptr()); }

 private:
  Tensor memory_;
};

class Cusolver final : public Solver {
 public:
  explicit Cusolver(int card) : card_(DeviceType::cuda, card) {}

  void prepare(cudaStream_t stream, const char* op) override {
    stream_ = stream;
    op_ = op;
    if (!solver_) solver_ = create(cusolverDnCreate);
    if (!blas_) blas_ = create(cublasCreate);
    check(cusolverDnSetStream(solver_, stream));
    check(cublasSetStream(blas_, stream));
  }

  void cholesky(Matrix a, int* status) override {
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const int n = a.rows;
      const int length = ask(R::potrf_length, lower, n, R::data(a), n);
      const DeviceBuffer<typename R::T> work(card_, length);
      check(R::potrf(solver_, lower, n, R::data(a), n, work.data(), length, status));
    });
  }

  void lu(Matrix a, int* pivots, int* status) override {
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const int m = a.rows;
      const int n = a.columns;
      const DeviceBuffer<typename R::T> work(card_, ask(R::getrf_length, m, n, R::data(a), m));
      check(R::getrf(solver_, m, n, R::data(a), m, work.data(), pivots, status));
    });
  }

  void lu_solve(Matrix b, Matrix factors, const int* pivots, bool adjoint) override {
    const cublasOperation_t conjugated = is_complex(b.dtype) ? CUBLAS_OP_C : CUBLAS_OP_T;
    const DeviceBuffer<int> unread_status(card_, 1);
    with_routines(b.dtype, [&]<class R>(R /*routines*/) {
      const int n = b.rows;
      check(R::getrs(solver_, adjoint ? conjugated : CUBLAS_OP_N, n, b.columns, R::data(factors), n,
                     pivots, R::data(b), n, unread_status.data()));
    });
  }

  void solve_triangular(Matrix b, Matrix a, kernels::Triangle triangle) override {
    with_routines(b.dtype, [&]<class R>(R /*routines*/) {
      const int n = b.rows;
      check(R::trsm(blas_, CUBLAS_SIDE_LEFT, triangle.upper ? CUBLAS_FILL_MODE_UPPER : lower,
                    triangle.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                    triangle.unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, n, b.columns,
                    static_cast<const typename R::T*>(factor(true, b.dtype)), R::data(a), n,
                    R::data(b), n));
    });
  }

  void qr(Matrix a, Matrix q) override {
    const DeviceBuffer<int> unread_status(card_, 1);
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      using T = typename R::T;
      const int m = a.rows;
      const int k = std::min(m, a.columns);
      const DeviceBuffer<T> scales(card_, k);
      const int length = std::max(
          ask(R::geqrf_length, m, a.columns, R::data(a), m),
          q.data ? ask(R::orgqr_length, m, q.columns, k, R::data(q), m, scales.data()) : 0);
      const DeviceBuffer<T> work(card_, length);
      check(R::geqrf(solver_, m, a.columns, R::data(a), m, scales.data(), work.data(), length,
                     unread_status.data()));
      if (!q.data) return;
      const size_t column_bytes = sizeof(T) * m;
      if (q.columns > k) {
        check(cudaMemsetAsync(q.data, 0, column_bytes * q.columns, stream_));
      }
      check(cudaMemcpyAsync(q.data, a.data, column_bytes * k, cudaMemcpyDeviceToDevice, stream_));
      check(R::orgqr(solver_, m, q.columns, k, R::data(q), m, scales.data(), work.data(), length,
                     unread_status.data()));
    });
  }

  void eigh(Matrix a, void* values, bool wants_vectors, int* status) override {
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const int n = a.rows;
      const int length =
          ask(R::syevd_length, job(wants_vectors), lower, n, R::data(a), n, R::reals(values));
      const DeviceBuffer<typename R::T> work(card_, length);
      check(R::syevd(solver_, job(wants_vectors), lower, n, R::data(a), n, R::reals(values),
                     work.data(), length, status));
    });
  }

  void svd(Matrix a, Matrix u, void* values, Matrix vh, int* status) override {
    const signed char vectors = !u.data ? 'N' : (u.columns == a.rows ? 'A' : 'S');
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const int m = a.rows;
      const int n = a.columns;
      const int length = ask(R::gesvd_length, m, n);
      const DeviceBuffer<typename R::T> work(card_, length);
      const DeviceBuffer<typename R::Real> unconverged(card_, n);
      check(R::gesvd(solver_, vectors, vectors, m, n, R::data(a), m, R::reals(values), R::data(u),
                     m, R::data(vh), n, work.data(), length, unconverged.data(), status));
    });
  }

  void eig(Matrix a, void* values, Matrix vectors, int* status) override {
    const Owned<cusolverDnParams_t, cusolverDnDestroyParams> settings(
        create(cusolverDnCreateParams));
    const cudaDataType type = data_type(a.dtype);
    const int64_t n = a.rows;
    const auto call = [&](auto routine, auto... more) {
      check(routine(solver_, settings.get(), job(false), job(vectors.data != nullptr), n, type,
                    a.data, n, data_type(to_complex(a.dtype)), values, type, nullptr, n, type,
                    vectors.data, n, type, more...));
    };
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    call(cusolverDnXgeev_bufferSize, &device_bytes, &host_bytes);
    const DeviceBuffer<std::byte> work(card_, static_cast<int64_t>(device_bytes));
    std::vector<std::byte> host_work(host_bytes);
    call(cusolverDnXgeev, work.data(), device_bytes, host_work.data(), host_bytes, status);
    // Queued work may still use the host's memory.
    check(cudaStreamSynchronize(stream_));
  }

  void jacobi_eigh(int count, Matrix a, void* values, bool wants_vectors, int* statuses) override {
    const Owned<syevjInfo_t, cusolverDnDestroySyevjInfo> settings(
        create(cusolverDnCreateSyevjInfo));
    check(cusolverDnXsyevjSetSortEig(settings.get(), 1));
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const auto call = [&](auto routine, auto... more) {
        check(routine(solver_, job(wants_vectors), lower, a.rows, R::data(a), a.rows,
                      R::reals(values), more..., settings.get(), count));
      };
      int length = 0;
      call(R::syevj_length, &length);
      const DeviceBuffer<typename R::T> work(card_, length);
      call(R::syevj, work.data(), length, statuses);
    });
  }

  void jacobi_svd(int count, Matrix a, Matrix u, void* values, Matrix v, bool wants_vectors,
                  int* statuses) override {
    const Owned<gesvdjInfo_t, cusolverDnDestroyGesvdjInfo> settings(
        create(cusolverDnCreateGesvdjInfo));
    check(cusolverDnXgesvdjSetSortEig(settings.get(), 1));
    with_routines(a.dtype, [&]<class R>(R /*routines*/) {
      const auto call = [&](auto routine, auto... more) {
        check(routine(solver_, job(wants_vectors), a.rows, a.columns, R::data(a), a.rows,
                      R::reals(values), R::data(u), u.rows, R::data(v), v.rows, more...,
                      settings.get(), count));
      };
      int length = 0;
      call(R::gesvdj_length, &length);
      const DeviceBuffer<typename R::T> work(card_, length);
      call(R::gesvdj, work.data(), length, statuses);
    });
  }

 private:
  void check(cusolverStatus_t status) const {
    RETAPE_CHECK(status == CUSOLVER_STATUS_SUCCESS, DeviceError, "{}: cuSOLVER failed: {}", op_,
                 explain(status));
  }

  void check(cublasStatus_t status) const {
    RETAPE_CHECK(status == CUBLAS_STATUS_SUCCESS, DeviceError, "{}: cuBLAS failed: {}", op_,
                 cublasGetStatusString(status));
  }

  void check(cudaError_t status) const {
    if (status == cudaSuccess) return;
    // Clears the error, which the program's next check would otherwise see.
    cudaGetLastError();
    detail::fail<DeviceError>("{}: {}", op_, cudaGetErrorString(status));
  }

  template <class Status, class Handle>
  Handle create(Status (*function)(Handle*)) const {
    Handle created = nullptr;
    if (function(&created) == Status{}) return created;
    // The library allocates directly from CUDA, so cached blocks may be what it lacks.
    cuda::empty_cache();
    check(function(&created));
    return created;
  }

  /// The length of the working memory that a routine needs, in elements.
  int ask(auto function, auto... arguments) const {
    int length = 0;
    check(function(solver_, arguments..., &length));
    return length;
  }

  Device card_;
  cusolverDnHandle_t solver_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  cudaStream_t stream_ = nullptr;
  const char* op_ = "";
};

}  // namespace
}  // namespace retape::cuda_backend

retape::cuda_backend::Solver* retape_backend_solver(int card) {
  return new retape::cuda_backend::Cusolver(card);
}
