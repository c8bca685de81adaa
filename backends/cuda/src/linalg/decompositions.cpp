// QR, the eigendecompositions and the SVD.

#include <algorithm>

#include "batch.h"
#include "retape/core/function_ref.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::Failure;

/// cuSOLVER's batched eigensolvers refuse some 32,000 matrices, and their working memory is large.
constexpr int64_t largest_jacobi_batch = 16384;

void qr(const Tensor& matrices, const Tensor& orthogonal) {
  constexpr const char* op = "qr";
  const OnDevice on(matrices);
  const Batch a(op, matrices);
  const Batch q(op, orthogonal);
  if (a.is_small()) {
    gpu::MatricesArguments arguments = a.arguments();
    arguments.q = q[0].data;
    arguments.q_columns = q.columns();
    launch(on, {"small_matrices.h", "Qr", a.dtype()}, a.teams(on), arguments);
    return;
  }
  Solver& library = solver(on, op);
  for (int64_t i = 0; i < a.count(); ++i) library.qr(a[i], q[i]);
}

enum class Problem : uint8_t { hermitian, singular, general };

/// The steps that eigh, svd and eig share. For the first two, a batch of small matrices goes to
/// batched Jacobi first. Other matrices, and any on which Jacobi did not converge, are decomposed
/// one at a time.
class SpectralBatch {
 public:
  SpectralBatch(const char* op, const Tensor& matrices, const Tensor& values, Problem problem)
      : on_(matrices),
        a_(op, matrices),
        // The first half of the statuses reports infinities and NaN, and the second half failures
        // to converge.
        statuses_(op, matrices.device(), 2 * count()),
        library_(solver(on_, op)),
        values_(values),
        problem_(problem) {
    check(cudaMemsetAsync(statuses_.data(), 0, 2 * count() * sizeof(int), on_.stream()), op);
    gpu::MatricesArguments arguments = a_.arguments(statuses_.data());
    arguments.hermitian = problem == Problem::hermitian;
    launch_over(on_, {"solver_helpers.h", "ZeroNonFinite", matrices.dtype()}, matrices.numel(),
                arguments);
  }

  Solver& library() const { return library_; }
  int* status(int64_t matrix) const { return statuses_.data() + count() + matrix; }
  void* values(int64_t matrix) const {
    return static_cast<char*>(values_.data_ptr()) +
           matrix * values_.size(-1) * element_size(values_.dtype());
  }

  bool uses_jacobi() const { return problem_ != Problem::general && a_.is_small() && count() > 1; }

  /// Calls `decompose(first, count)` for runs of the matrices.
  void in_runs(FunctionRef<void(int64_t, int)> decompose) const {
    for (int64_t first = 0; first < count(); first += largest_jacobi_batch) {
      decompose(first, static_cast<int>(std::min(largest_jacobi_batch, count() - first)));
    }
  }

  /// Calls `decompose` for each matrix that is not done yet.
  Failure finish(FunctionRef<void(int64_t)> decompose) const {
    std::vector<int32_t> statuses;
    if (uses_jacobi()) statuses = statuses_.read();
    bool is_stale = false;
    for (int64_t i = 0; i < count(); ++i) {
      if (uses_jacobi() && statuses[count() + i] == 0) continue;
      decompose(i);
      is_stale = true;
    }
    if (is_stale) statuses = statuses_.read();
    for (int64_t i = 0; i < count(); ++i) {
      if (statuses[i] != 0 || statuses[count() + i] != 0) return {i};
    }
    return {};
  }

 private:
  int64_t count() const { return a_.count(); }

  OnDevice on_;
  Batch a_;
  Statuses statuses_;
  Solver& library_;
  Tensor values_;
  Problem problem_;
};

Tensor copy_of(const Tensor& matrices) {
  return kernels::direct::copy(detail::make_like(matrices, matrices.dtype()), matrices);
}

/// An uninitialised square matrix, stored by columns, for each of `matrices`.
Tensor squares_for(const Tensor& matrices, int64_t side) {
  Shape shape = matrices.shape();
  shape[shape.size() - 2] = shape.back() = side;
  return kernels::direct::transposed(
      detail::make_empty(shape, matrices.dtype(), matrices.device()));
}

Failure eigh(const Tensor& matrices, const Tensor& values, bool wants_vectors) {
  constexpr const char* op = "eigh";
  const SpectralBatch spectra(op, matrices, values, Problem::hermitian);
  const Batch a(op, matrices);
  const auto decompose = [&](int64_t i) {
    spectra.library().eigh(a[i], spectra.values(i), wants_vectors, spectra.status(i));
  };
  if (!spectra.uses_jacobi()) return spectra.finish(decompose);

  const Tensor copy = copy_of(matrices);
  const Batch kept(op, copy);
  spectra.in_runs([&](int64_t i, int count) {
    spectra.library().jacobi_eigh(count, a[i], spectra.values(i), wants_vectors, spectra.status(i));
  });
  return spectra.finish([&](int64_t i) {
    const size_t bytes = size_t{1} * a.rows() * a.rows() * element_size(a.dtype());
    const OnDevice on(matrices);
    check(cudaMemcpyAsync(a[i].data, kept[i].data, bytes, cudaMemcpyDeviceToDevice, on.stream()),
          op);
    decompose(i);
  });
}

Failure svd(const Tensor& matrices, const Tensor& left, const Tensor& values, const Tensor& right) {
  constexpr const char* op = "svd";
  const Batch a(op, matrices);
  const Batch u(op, left);
  const Batch vh(op, right);
  const SpectralBatch spectra(op, matrices, values, Problem::singular);
  if (spectra.uses_jacobi()) {
    const Tensor scratch_copy = copy_of(matrices);
    const Tensor full_u = u.columns() == a.rows() ? left : squares_for(matrices, a.rows());
    const Tensor v = squares_for(matrices, a.columns());
    spectra.in_runs([&](int64_t i, int count) {
      spectra.library().jacobi_svd(count, Batch(op, scratch_copy)[i], Batch(op, full_u)[i],
                                   spectra.values(i), Batch(op, v)[i], left.defined(),
                                   spectra.status(i));
    });
    if (left.defined() && !full_u.is_same(left)) {
      kernels::direct::copy(left, kernels::direct::narrow(full_u, left.dim() - 1, 0, u.columns()));
    }
    if (right.defined()) kernels::direct::copy(right, kernels::direct::transposed(v));
    if (right.defined() && right.is_complex()) kernels::direct::map<pointwise::Conj>(right, right);
  }
  return spectra.finish([&](int64_t i) {
    spectra.library().svd(a[i], u[i], spectra.values(i), vh[i], spectra.status(i));
  });
}

Failure eig(const Tensor& matrices, const Tensor& values, const Tensor& right) {
  constexpr const char* op = "eig";
  const Batch a(op, matrices);
  const Batch vectors(op, right);
  const SpectralBatch spectra(op, matrices, values, Problem::general);
  return spectra.finish([&](int64_t i) {
    spectra.library().eig(a[i], spectra.values(i), vectors[i], spectra.status(i));
  });
}

}  // namespace

void install_decompositions() {
  kernels::qr.set(DeviceType::cuda, qr);
  kernels::eigh.set(DeviceType::cuda, eigh);
  kernels::svd.set(DeviceType::cuda, svd);
  kernels::eig.set(DeviceType::cuda, eig);
}

}  // namespace retape::cuda_backend
