#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "linalg/lapack.h"
#include "retape/core/threads.h"

// Factorises one large matrix on all threads: LAPACK factorises a panel of columns, and the threads
// then update the later panels. Both functions return the position at which they fail, or zero. The
// caller must not hold a Lapack object, because the worker threads need such objects too, and could
// wait for ever for that one.

namespace retape::cpu_backend::blocked {

inline constexpr int64_t shortest_side = 384;

inline int panel_width(int n) { return n <= 1024 ? 64 : 128; }

/// Calls `body(lapack, start, count)` for each panel from `first` to `end`. They are dealt out in
/// turn, since their work may shrink along the way.
template <class T, class Body>
void for_each_panel(int first, int end, int width, const Body& body) {
  const int panels = (end - first + width - 1) / width;
  const int shares = std::min(panels, detail::available_threads());
  parallel_for(shares, 1, [&](int64_t share, int64_t last) {
    const Lapack<T> lapack;
    for (; share < last; ++share) {
      for (int start = first + static_cast<int>(share) * width; start < end;
           start += shares * width) {
        body(lapack, start, std::min(width, end - start));
      }
    }
  });
}

/// Leaves garbage in the upper triangle.
template <class T>
int cholesky(T* a, int n) {
  const auto at = [&](int64_t row, int64_t column) { return a + column * n + row; };
  const int width = panel_width(n);
  for (int k = 0; k < n; k += width) {
    const int count = std::min(width, n - k);
    if (const int failure = Lapack<T>()(Fortran::potrf, 'L', count, at(k, k), n); failure != 0) {
      return k + failure;
    }
    for_each_panel<T>(k + count, n, width, [&](const Lapack<T>& lapack, int row, int rows) {
      lapack.call(Fortran::trsm, 'R', 'L', 'C', 'N', rows, count, T(1), at(k, k), n, at(row, k), n);
    });
    for_each_panel<T>(k + count, n, width, [&](const Lapack<T>& lapack, int j, int columns) {
      lapack.call(Fortran::gemm, 'N', 'C', n - j, columns, count, T(-1), at(j, k), n, at(j, k), n,
                  T(1), at(j, j), n);
    });
  }
  return 0;
}

/// Calls LAPACK's getrf. The pivots are clamped, because after a NaN OpenBLAS may return a row that
/// does not exist.
template <class T>
int lu_of_panel(const Lapack<T>& lapack, T* a, int stride, int rows, int columns, int32_t* pivots) {
  const int failure = lapack(Fortran::getrf, rows, columns, a, stride, pivots);
  for (int row = 0; row < std::min(rows, columns); ++row) {
    pivots[row] = std::clamp(pivots[row], row + 1, rows);
  }
  return failure;
}

template <class T>
int lu(T* a, int32_t* pivots, int n) {
  const auto at = [&](int64_t row, int64_t column) { return a + column * n + row; };
  const auto swap_rows = [&](int first_row, int end_row, int first_column, int columns) {
    for (T* column = at(0, first_column); columns-- > 0; column += n) {
      for (int row = first_row; row < end_row; ++row) {
        std::swap(column[row], column[pivots[row] - 1]);
      }
    }
  };
  const int width = panel_width(n);
  int failure = 0;
  for (int k = 0; k < n; k += width) {
    const int count = std::min(width, n - k);
    const int next = k + count;
    const int position = lu_of_panel(Lapack<T>(), at(k, k), n, n - k, count, pivots + k);
    if (failure == 0 && position != 0) failure = k + position;
    for (int row = k; row < next; ++row) pivots[row] += k;
    for_each_panel<T>(next, n, width, [&](const Lapack<T>& lapack, int j, int columns) {
      swap_rows(k, next, j, columns);
      lapack.call(Fortran::trsm, 'L', 'L', 'N', 'U', count, columns, T(1), at(k, k), n, at(k, j),
                  n);
      lapack.call(Fortran::gemm, 'N', 'N', n - next, columns, count, T(-1), at(next, k), n,
                  at(k, j), n, T(1), at(next, j), n);
    });
  }
  for_each_panel<T>(0, n, width, [&](const Lapack<T>& /*lapack*/, int j, int columns) {
    swap_rows(j + columns, n, j, columns);
  });
  return failure;
}

}  // namespace retape::cpu_backend::blocked
