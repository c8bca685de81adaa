// Cholesky's and the LU factorisation, and solving with their triangles.

#include <algorithm>

#include "batch.h"
#include "libraries/calls.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::Failure;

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
  return statuses.first_failure();
}

Failure lu(const Tensor& matrices, const Tensor& pivots) {
  constexpr const char* op = "the LU factorisation";
  const OnDevice on(matrices);
  const Batch a(op, matrices);
  const Statuses statuses(op, matrices.device(), a.count());
  int* const swaps = pivots.data_ptr<int32_t>();
  if (a.is_small()) {
    gpu::MatricesArguments arguments = a.arguments(statuses.data());
    arguments.pivots = swaps;
    launch(on, {"small_matrices.h", "Lu", a.dtype()}, a.teams(on), arguments);
  } else {
    Solver& library = solver(on, op);
    for (int64_t i = 0; i < a.count(); ++i) {
      library.lu(a[i], swaps + i * a.rows(), statuses.data() + i);
    }
  }
  return statuses.first_failure();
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
  kernels::lu_solve.set(DeviceType::cuda, lu_solve);
  kernels::solve_triangular.set(DeviceType::cuda, solve_triangular);
}

}  // namespace retape::cuda_backend
