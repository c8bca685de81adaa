// Cholesky's and the LU factorisation, and solving with their triangles.

#include <algorithm>

#include "batch.h"
#include "kernels/permutation_arguments.h"
#include "libraries/calls.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::Failure;

/// cuSOLVER does not say what it leaves at the position where it has failed.
void clear_failed_pivots(const OnDevice& on, const Batch& a, const Statuses& statuses) {
  const int64_t bytes = element_size(a.dtype());
  const std::vector<int32_t> positions = statuses.read();
  for (int64_t i = 0; i < a.count(); ++i) {
    if (positions[i] <= 0) continue;
    const int64_t offset = (positions[i] - 1) * (a.rows() + 1) * bytes;
    check(cudaMemsetAsync(static_cast<char*>(a[i].data) + offset, 0, bytes, on.stream()),
          "cholesky");
  }
}

Failure cholesky(const Tensor& matrices) {
  constexpr const char* op = "cholesky";
  const OnDevice on(matrices);
  const Batch a(op, matrices);
  const Statuses statuses(op, matrices.device(), a.count());
  const gpu::MatricesArguments arguments = a.arguments(statuses.data());
  if (a.is_small()) {
    launch(on, {"small_matrices.h", "Cholesky", a.dtype()}, a.teams(on), arguments);
  } else {
    Solver& library = solver(on, op);
    for (int64_t i = 0; i < a.count(); ++i) library.cholesky(a[i], statuses.data() + i);
    launch_over(on, {"solver_helpers.h", "FinishCholesky", a.dtype()}, matrices.numel(), arguments);
  }
  const Failure failure = statuses.first_failure();
  if (failure && !a.is_small()) clear_failed_pivots(on, a, statuses);
  return failure;
}

Failure lu(const Tensor& matrices, const Tensor& pivots) {
  constexpr const char* op = "the LU factorisation";
  const OnDevice on(matrices);
  const Batch a(op, matrices);
  const Statuses statuses(op, matrices.device(), a.count());
  int* const swaps = pivots.data_ptr<int32_t>();
  if (a.is_small() && a.rows() == a.columns()) {
    gpu::MatricesArguments arguments = a.arguments(statuses.data());
    arguments.pivots = swaps;
    launch(on, {"small_matrices.h", "Lu", a.dtype()}, a.teams(on), arguments);
  } else {
    Solver& library = solver(on, op);
    for (int64_t i = 0; i < a.count(); ++i) {
      library.lu(a[i], swaps + i * pivots.size(-1), statuses.data() + i);
    }
  }
  return statuses.first_failure();
}

void permutation(const Tensor& order, const Tensor& pivots, bool inverse) {
  const int64_t count = order.numel() / order.size(-1);
  launch_over(OnDevice(order), {"permutation.h", "Permutation", int32}, count,
              gpu::PermutationArguments{order.data_ptr(), pivots.data_ptr<int32_t>(), count,
                                        order.size(-1), pivots.size(-1), inverse});
}

/// Borrowed complex numbers may be aligned only to their parts, which NVIDIA's types are not.
Tensor aligned(const Tensor& matrices) {
  if (alignment_of(matrices.data_ptr()) % element_size(matrices.dtype()) == 0) return matrices;
  return kernels::direct::copy(detail::make_like(matrices, matrices.dtype()), matrices);
}

/// With `pivots`, the matrices hold LU factors, and a transpose is conjugated.
void substitute(const char* op, const Tensor& b, const Tensor& matrices, const int* pivots,
                kernels::Triangle triangle) {
  const OnDevice on(b);
  const Tensor held = aligned(matrices);
  const Batch a(op, held);
  const int side = a.rows();
  const int64_t all_columns = b.numel() / side;
  const int64_t columns = all_columns / a.count();
  if (a.is_small()) {
    launch_over(
        on, {"small_matrices.h", "Substitute", a.dtype()}, all_columns,
        gpu::SubstituteArguments{b.data_ptr(), held.data_ptr(), pivots, all_columns, columns, side,
                                 triangle.upper, triangle.unit, triangle.transposed});
    return;
  }
  Solver& library = solver(on, op);
  const int64_t widest = largest_library_size / side;
  for (int64_t i = 0; i < a.count(); ++i) {
    for (int64_t done = 0; done < columns; done += widest) {
      const int64_t offset = (i * columns + done) * side * element_size(a.dtype());
      const Matrix x = {static_cast<char*>(b.data_ptr()) + offset, a.dtype(), side,
                        static_cast<int>(std::min(widest, columns - done))};
      if (pivots) {
        library.lu_solve(x, a[i], pivots + i * side, triangle.transposed);
      } else {
        library.solve_triangular(x, a[i], triangle);
      }
    }
  }
}

void lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots, bool adjoint) {
  substitute("solve", b, factors, pivots.data_ptr<int32_t>(), {.transposed = adjoint});
}

void solve_triangular(const Tensor& b, const Tensor& a, kernels::Triangle triangle) {
  substitute("solve_triangular", b, a, nullptr, triangle);
}

}  // namespace

void install_linear_systems() {
  kernels::cholesky.set(DeviceType::cuda, cholesky);
  kernels::lu.set(DeviceType::cuda, lu);
  kernels::permutation.set(DeviceType::cuda, permutation);
  kernels::lu_solve.set(DeviceType::cuda, lu_solve);
  kernels::solve_triangular.set(DeviceType::cuda, solve_triangular);
}

}  // namespace retape::cuda_backend
