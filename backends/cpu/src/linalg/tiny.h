#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <utility>

#include "retape/core/dtype.h"
#include "retape/kernels/linalg.h"

// Plain loops for complex matrices so small that calling LAPACK would cost more than the work. They
// follow the conventions of the kernel contract, and return the position at which they fail, or
// zero.

namespace retape::cpu_backend::tiny {

inline constexpr int64_t longest_side = 12;

template <class T>
T conjugate(T x) {
  if constexpr (detail::ComplexNumber<T>) return std::conj(x);
  return x;
}

template <class T>
void subtract_multiple(T* from, const T* column, T factor, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) from[i] -= column[i] * factor;
}

template <class T>
int cholesky(T* a, int n) {
  for (int64_t j = 0; j < n; ++j) {
    T* const column = a + j * n;
    for (int64_t i = j; i < n; ++i) {
      T sum = column[i];
      for (int64_t k = 0; k < j; ++k) sum -= a[k * n + i] * conjugate(a[k * n + j]);
      if (i > j) {
        column[i] = sum / std::real(column[j]);
      } else if (std::real(sum) > 0) {
        column[j] = std::sqrt(std::real(sum));
      } else {
        return static_cast<int>(j + 1);
      }
    }
  }
  return 0;
}

template <class T>
int lu(T* a, int32_t* pivots, int n) {
  const auto size_of = [](T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  int failure = 0;
  for (int64_t j = 0; j < n; ++j) {
    T* const column = a + j * n;
    int64_t best = j;
    for (int64_t i = j + 1; i < n; ++i) {
      if (size_of(column[i]) > size_of(column[best])) best = i;
    }
    pivots[j] = static_cast<int32_t>(best + 1);
    for (int64_t k = 0; k < n; ++k) std::swap(a[k * n + j], a[k * n + best]);
    const T pivot = column[j];
    if (pivot == T(0)) {
      if (failure == 0) failure = static_cast<int>(j + 1);
      continue;
    }
    for (int64_t i = j + 1; i < n; ++i) column[i] /= pivot;
    for (int64_t k = j + 1; k < n; ++k) {
      subtract_multiple(a + k * n, column, a[k * n + j], j + 1, n);
    }
  }
  return failure;
}

/// The inner loop runs over the columns of `b`, so that consecutive divisions are independent and
/// can overlap.
template <bool Conjugates = false, class T>
void solve_triangular(T* b, int64_t columns, const T* a, int64_t n, kernels::Triangle triangle) {
  const auto at = [&](int64_t row, int64_t column) {
    const T stored = triangle.transposed ? a[row * n + column] : a[column * n + row];
    return Conjugates ? conjugate(stored) : stored;
  };
  const bool goes_up = triangle.upper != triangle.transposed;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t row = goes_up ? n - 1 - step : step;
    const int64_t first = goes_up ? row + 1 : 0;
    for (T* x = b; x < b + columns * n; x += n) {
      T sum = x[row];
      for (int64_t k = first; k < first + step; ++k) sum -= at(row, k) * x[k];
      x[row] = triangle.unit ? sum : sum / at(row, row);
    }
  }
}

template <class T>
void lu_solve(T* b, int64_t columns, const T* factors, const int32_t* pivots, int64_t n,
              bool adjoint) {
  const auto swap_row = [&](int64_t row) {
    for (T* x = b; x < b + columns * n; x += n) std::swap(x[row], x[pivots[row] - 1]);
  };
  if (adjoint) {
    solve_triangular<true>(b, columns, factors, n, {.upper = true, .transposed = true});
    solve_triangular<true>(b, columns, factors, n, {.unit = true, .transposed = true});
    for (int64_t row = n - 1; row >= 0; --row) swap_row(row);
  } else {
    for (int64_t row = 0; row < n; ++row) swap_row(row);
    solve_triangular(b, columns, factors, n, {.unit = true});
    solve_triangular(b, columns, factors, n, {.upper = true});
  }
}

}  // namespace retape::cpu_backend::tiny
