// Cholesky's and the LU factorisation, and solving with their triangles.

#include <algorithm>
#include <numeric>

#include "isa.h"
#include "linalg/batch.h"
#include "linalg/blocked.h"
#include "linalg/lapack.h"
#include "linalg/tiny.h"
#include "loops/stacks.h"
#include "loops/substitution.h"
#include "products/team.h"
#include "retape/core/memory.h"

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

/// How many tiny matrices, with that many elements in all their operands, are worth a thread.
int64_t grain_in_lanes(int64_t elements) { return (int64_t{1} << 14) / elements; }

/// `factorise(loops, first matrix, count)` gives each matrix a lane.
template <class T, class Factorise>
Failure factorise_in_lanes(const Batch<T>& a, const Factorise& factorise) {
  FirstFailure failure;
  parallel_for(a.count, grain_in_lanes(a.size()), [&](int64_t begin, int64_t end) {
    const StackFailure first = factorise(*float_loops<T>().stacks, begin, end - begin);
    failure.note(begin + first.matrix, first.position);
  });
  return failure.get();
}

/// The own loops read the whole triangle for each panel. So it must stay in the cache, and the more
/// slowly it is read, the more columns it takes to repay that. Without AVX2 they are slower than
/// OpenBLAS, which has code for each processor.
bool suits_panels(int64_t side, int64_t columns, int64_t element_size) {
  constexpr int64_t most_bytes = int64_t{4} << 20;
  if (side <= longest_side_in_lanes) return true;
  return vector_loops().vector_bytes > 16 && side * side * element_size <= most_bytes &&
         columns >= std::max<int64_t>(4, side / 64);
}

/// Solves real systems with the plugin's own loops, and returns false for those that suit LAPACK.
template <class T>
bool substitute(const Tensor& b, const Batch<T>& a, const int32_t* pivots,
                kernels::Triangle triangle) {
  const int64_t n = a.rows;
  const int64_t columns = b.numel() / a.count / n;
  T* const first = b.data_ptr<T>();
  const auto part = [&](int64_t matrix, int64_t column, int64_t count) -> Substitution<T> {
    return {.b = first + (matrix * columns + column) * n,
            .a = a[matrix],
            .pivots = pivots ? pivots + matrix * n : nullptr,
            .side = n,
            .columns = count,
            .upper = triangle.upper,
            .unit = triangle.unit,
            .transposed = triangle.transposed};
  };
  const SubstitutionLoops<T>& loops = *float_loops<T>().substitution;
  if (std::max(n, columns) <= longest_side_in_lanes) {
    parallel_for(a.count, grain_in_lanes(n * (n + columns)), [&](int64_t begin, int64_t end) {
      loops.stack(part(begin, 0, columns), end - begin);
    });
    return true;
  }
  if (!suits_panels(n, columns, sizeof(T))) return false;
  const int64_t width = loops.panel_width;
  const int64_t panels = (columns + width - 1) / width;
  const int64_t grain = grain_for(static_cast<double>(a.size() * std::min(width, columns)) / 8);
  parallel_for(a.count * panels, grain, [&](int64_t begin, int64_t end) {
    const detail::Scratch<T> scratch(n * width);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % panels * width;
      loops.panels(part(i / panels, column, std::min(width, columns - column)), scratch.data());
    }
  });
  return true;
}

Failure cholesky(const Tensor& matrices) {
  return switch_lapack(matrices.dtype(), [&]<class T>() {
    const Batch<T> a(matrices);
    if constexpr (!detail::ComplexNumber<T>) {
      if (a.rows <= longest_side_in_lanes) {
        return factorise_in_lanes(a, [&](const StackLoops<T>& loops, int64_t i, int64_t count) {
          return loops.cholesky(a[i], a.rows, count);
        });
      }
    }
    const int n = as_int(a.rows);
    return factorise_each(a, [&](const Lapack<T>* lapack, int64_t i) {
      const auto own = n <= tiny::longest_side ? tiny::cholesky<T> : blocked::cholesky<T>;
      int failure = lapack ? (*lapack)(Fortran::potrf, 'L', n, a[i], n) : own(a[i], n);
      for (int j = 0; j < n; ++j) {
        T* const column = a[i] + j * a.rows;
        std::fill_n(column, j, T(0));
        // OpenBLAS does not report a NaN on the diagonal as a failure.
        if (failure == 0 && std::isnan(std::real(column[j]))) failure = j + 1;
        if (failure == j + 1) column[j] = 0;
      }
      return failure;
    });
  });
}

template <class T>
Failure lu_of_rectangles(const Batch<T>& a, int32_t* pivots) {
  const int rows = as_int(a.rows);
  const int columns = as_int(a.columns);
  const int64_t swaps = std::min(rows, columns);
  FirstFailure failure;
  blas::load();
  const int64_t grain = grain_for(static_cast<double>(a.size() * swaps) / 2);
  parallel_for(a.count, grain, [&](int64_t i, int64_t end) {
    const Lapack<T> lapack;
    for (; i < end; ++i) {
      failure.note(i, blocked::lu_of_panel(lapack, a[i], rows, rows, columns, pivots + i * swaps));
    }
  });
  return failure.get();
}

Failure lu(const Tensor& matrices, const Tensor& pivots) {
  return switch_lapack(matrices.dtype(), [&]<class T>() {
    const Batch<T> a(matrices);
    const int n = as_int(a.rows);
    int32_t* const all_swaps = pivots.data_ptr<int32_t>();
    if (a.rows != a.columns) return lu_of_rectangles(a, all_swaps);
    if constexpr (!detail::ComplexNumber<T>) {
      if (n <= longest_side_in_lanes) {
        return factorise_in_lanes(a, [&](const StackLoops<T>& loops, int64_t i, int64_t count) {
          return loops.lu(a[i], all_swaps + i * n, n, count);
        });
      }
    }
    return factorise_each(a, [&](const Lapack<T>* lapack, int64_t i) {
      int32_t* const swaps = all_swaps + i * n;
      const auto own = n <= tiny::longest_side ? tiny::lu<T> : blocked::lu<T>;
      return lapack ? blocked::lu_of_panel(*lapack, a[i], n, n, n, swaps) : own(a[i], swaps, n);
    });
  });
}

void permutation(const Tensor& orders, const Tensor& pivots, bool inverse) {
  const int64_t rows = orders.size(-1);
  const int64_t count = pivots.size(-1);
  const int32_t* swaps = pivots.data_ptr<int32_t>();
  int64_t* const first = orders.data_ptr<int64_t>();
  for (int64_t* order = first; order < first + orders.numel(); order += rows, swaps += count) {
    std::iota(order, order + rows, int64_t{0});
    for (int64_t step = 0; step < count; ++step) {
      const int64_t row = inverse ? count - 1 - step : step;
      if (swaps[row] >= 1 && swaps[row] <= rows) std::swap(order[row], order[swaps[row] - 1]);
    }
  }
}

void lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots, bool adjoint) {
  switch_lapack(b.dtype(), [&]<class T>() {
    const Batch<T> a(factors);
    const int n = as_int(a.rows);
    const int32_t* const swaps = pivots.data_ptr<int32_t>();
    if constexpr (!detail::ComplexNumber<T>) {
      if (substitute(b, a, swaps, {.transposed = adjoint})) return;
    }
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
    if constexpr (!detail::ComplexNumber<T>) {
      if (substitute(b, a, nullptr, triangle)) return;
    }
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
  kernels::permutation.set(DeviceType::cpu, permutation);
  kernels::lu_solve.set(DeviceType::cpu, lu_solve);
  kernels::solve_triangular.set(DeviceType::cpu, solve_triangular);
}

}  // namespace retape::cpu_backend
