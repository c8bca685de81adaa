#pragma once

#include "matrix.h"

// Kernels that run before or after cuSOLVER, for what it leaves to its caller. In particular it
// promises nothing about infinities and NaN.

namespace retape::gpu {

/// Calls `body(matrix, status, row, column)` for each element of the batch.
template <int DType, class Body>
void for_each_element(const MatricesArguments& g, const Body& body) {
  const int size = g.rows * g.columns;
  for_each_index(g.count * size, [&](Int64 i) {
    const Int64 number = i / size;
    const auto place = static_cast<int>(i % size);
    body(Matrix<DType>(g.a, number, g.rows, g.columns), g.statuses + number, place % g.rows,
         place / g.rows);
  });
}

/// Marks each matrix that holds an infinity or NaN, and puts zeros in their place. A Hermitian
/// matrix is completed from its lower triangle.
template <int DType>
struct ZeroNonFinite {
  using Arguments = MatricesArguments;

  static void run(const Arguments& g) {
    for_each_element<DType>(g, [&](const Matrix<DType>& a, int* status, int row, int column) {
      if (g.hermitian && row < column) return;
      auto x = a(row, column);
      if ((isnan(x) | isinf(x)).raw) {
        *status = 1;
        x = 0;
        a.set(row, column, x);
      }
      if (g.hermitian) a.set(column, row, row == column ? real_part(x) : conj(x));
    });
  }
};

/// Zeroes the upper triangle. If the diagonal has a NaN before the position at which cuSOLVER
/// failed, or cuSOLVER reported no failure, the status becomes the position of that NaN.
template <int DType>
struct FinishCholesky {
  using Arguments = MatricesArguments;

  static void run(const Arguments& g) {
    for_each_element<DType>(g, [&](const Matrix<DType>& a, int* status, int row, int column) {
      if (row < column) a.set(row, column, 0);
      if (row != column || !::isnan(real_part(a(row, row)))) return;
      for (int expected = 0; expected == 0 || expected > row + 1;) {
        const int seen = atomicCAS(status, expected, row + 1);
        if (seen == expected) break;
        expected = seen;
      }
    });
  }
};

}  // namespace retape::gpu
