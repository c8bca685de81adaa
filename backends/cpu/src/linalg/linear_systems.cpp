// Cholesky's and the LU factorisation, and solving with their triangles.

#include <algorithm>

#include "linalg/batch.h"
#include "linalg/blocked.h"
#include "linalg/lapack.h"
#include "linalg/tiny.h"
#include "products/team.h"

namespace retape::cpu_backend {
namespace {

using kernels::Failure;

/// As parallel_for, but `body` also gets LAPACK, or null if the matrices are tiny.
template <class T, class Body>
void share_out(int64_t side, int64_t count, int64_t grain, const Body& body) {
  if (side <= tiny::longest_side) {
    parallel_for(count, grain, [&](int64_t begin, int64_t end) { body(nullptr, begin, end); });
    return;
  }
  blas::load();
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    const Lapack<T> lapack;
    body(&lapack, begin, end);
  });
}

/// `factorise(lapack, matrix)` returns the position at which it failed, or zero. It gets no LAPACK
/// for a matrix that is tiny, or so large that its panels are shared out.
template <class T, class Factorise>
Failure factorise_each(const Batch<T>& a, const Factorise& factorise) {
  FirstFailure failure;
  const auto factorise_range = [&](const Lapack<T>* lapack, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) failure.note(i, factorise(lapack, i));
  };
  if (a.rows < blocked::shortest_side) {
    const int64_t grain = grain_for(static_cast<double>(a.size() * a.rows) / 3);
    share_out<T>(a.rows, a.count, grain, factorise_range);
  } else {
    blas::load();
    const int64_t grain = shares_evenly(a.count, detail::available_threads()) ? 1 : a.count;
    parallel_for(a.count, grain,
                 [&](int64_t begin, int64_t end) { factorise_range(nullptr, begin, end); });
  }
  return failure.get();
}

/// Calls `solve(lapack, matrix, first column, count)` for blocks of the columns of `b`. The blocks
/// do not depend on the number of threads, so the results are the same bit for bit.
template <class T, class Solve>
void solve_each(const Tensor& b, const Batch<T>& a, const Solve& solve) {
  constexpr int64_t widest_block = 128;
  T* const first = b.data_ptr<T>();
  const int64_t columns = b.numel() / a.count / a.rows;
  const int64_t blocks = (columns + widest_block - 1) / widest_block;
  const int64_t width = (columns + blocks - 1) / blocks;
  const auto solve_blocks = [&](const Lapack<T>* lapack, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / blocks;
      const int64_t column = i % blocks * width;
      const int count = static_cast<int>(std::min(width, columns - column));
      if (count > 0) solve(lapack, matrix, first + (matrix * columns + column) * a.rows, count);
    }
  };
  const int64_t grain = grain_for(static_cast<double>(a.size() * width));
  share_out<T>(a.rows, a.count * blocks, grain, solve_blocks);
}

Failure cholesky(const Tensor& matrices) {
  return switch_lapack(matrices.dtype(), [&]<class T>() {
    const Batch<T> a(matrices);
    const int n = as_int(a.rows);
    return factorise_each(a, [&](const Lapack<T>* lapack, int64_t i) {
      const auto own = n <= tiny::longest_side ? tiny::cholesky<T> : blocked::cholesky<T>;
      int failure = lapack ? (*lapack)(Fortran::potrf, 'L', n, a[i], n) : own(a[i], n);
      for (int j = 0; j < n; ++j) {
        T* const column = a[i] + j * a.rows;
        std::fill_n(column, j, T(0));
        // OpenBLAS does not report a NaN on the diagonal as a failure.
        if (failure == 0 && std::isnan(std::real(column[j]))) failure = j + 1;
      }
      return failure;
    });
  });
}

Failure lu(const Tensor& matrices, const Tensor& pivots) {
  return switch_lapack(matrices.dtype(), [&]<class T>() {
    const Batch<T> a(matrices);
    const int n = as_int(a.rows);
    int32_t* const all_swaps = pivots.data_ptr<int32_t>();
    return factorise_each(a, [&](const Lapack<T>* lapack, int64_t i) {
      int32_t* const swaps = all_swaps + i * n;
      const auto own = n <= tiny::longest_side ? tiny::lu<T> : blocked::lu<T>;
      return lapack ? blocked::lu_of_panel(*lapack, a[i], n, n, n, swaps) : own(a[i], swaps, n);
    });
  });
}

void lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots, bool adjoint) {
  switch_lapack(b.dtype(), [&]<class T>() {
    const Batch<T> a(factors);
    const int n = as_int(a.rows);
    const int32_t* const swaps = pivots.data_ptr<int32_t>();
    solve_each(b, a, [&](const Lapack<T>* lapack, int64_t i, T* x, int columns) {
      if (lapack) {
        (*lapack)(Fortran::getrs, adjoint ? 'C' : 'N', n, columns, a[i], n, swaps + i * n, x, n);
      } else {
        tiny::lu_solve(x, columns, a[i], swaps + i * n, n, adjoint);
      }
    });
  });
}

void solve_triangular(const Tensor& b, const Tensor& matrices, kernels::Triangle triangle) {
  switch_lapack(b.dtype(), [&]<class T>() {
    const Batch<T> a(matrices);
    const int n = as_int(a.rows);
    solve_each(b, a, [&](const Lapack<T>* lapack, int64_t i, T* x, int columns) {
      if (lapack) {
        lapack->call(Fortran::trsm, 'L', triangle.upper ? 'U' : 'L',
                     triangle.transposed ? 'T' : 'N', triangle.unit ? 'U' : 'N', n, columns, T(1),
                     a[i], n, x, n);
      } else {
        tiny::solve_triangular(x, columns, a[i], n, triangle);
      }
    });
  });
}

}  // namespace

void install_linear_systems() {
  kernels::cholesky.set(DeviceType::cpu, cholesky);
  kernels::lu.set(DeviceType::cpu, lu);
  kernels::lu_solve.set(DeviceType::cpu, lu_solve);
  kernels::solve_triangular.set(DeviceType::cpu, solve_triangular);
}

}  // namespace retape::cpu_backend
