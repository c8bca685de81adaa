#pragma once

#include "matrix.h"
#include "retape/linalg/determinant.h"

namespace retape::gpu {

/// A matrix in the form that `determinant::Factors` takes.
template <int DType>
struct Entries : Matrix<DType> {
  using Number = typename Matrix<DType>::Number;
  using Matrix<DType>::Matrix;

  static Number conjugate(Number x) { return conj(x); }
  static auto size_of(Number x) { return real_part(abs(x)); }
  static int exponent_of(double size) { return size > 0 && !::isinf(size) ? ::ilogb(size) + 1 : 0; }
  static Number shifted(Number x, int exponent) {
    if constexpr (same<Number, Complex>) {
      return {::ldexp(x.x(), exponent), ::ldexp(x.y(), exponent)};
    } else {
      return ::ldexp(x.raw, exponent);
    }
  }
};

template <int DType>
determinant::Factors<Entries<DType>> factors_of(const DeterminantArguments& g, Int64 number) {
  return {{g.factors, number, g.side, g.side}, g.pivots + number * g.side};
}

/// A thread for each matrix.
template <int DType>
struct Determinants {
  using Arguments = DeterminantArguments;

  static void run(const Arguments& g) {
    for_each_index(g.count, [&](Int64 number) {
      const Matrix<DType> result(g.determinants, number, 1, 1);
      result.set(0, 0, factors_of<DType>(g, number).determinant());
    });
  }
};

/// A thread for each column.
template <int DType>
struct CofactorsFromInverse {
  using Arguments = DeterminantArguments;

  static void run(const Arguments& g) {
    for_each_index(g.count * g.side, [&](Int64 i) {
      const Int64 number = i / g.side;
      const Entries<DType> column(g.cofactors, i, g.side, 1);
      const Matrix<DType> product(g.determinants, number, 1, 1);
      factors_of<DType>(g, number).scale_inverse(column, static_cast<int>(i % g.side),
                                                 product(0, 0), g.smallest_normal);
    });
  }
};

}  // namespace retape::gpu
