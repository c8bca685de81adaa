#pragma once

// A determinant and its cofactors from LU factors, written once for all backends. It includes
// nothing, so that a device compiler can take it as it is.

namespace retape::determinant {

/// The factors of one matrix, as the `lu` kernel leaves them.
///
/// `Matrix` has `rows`, `(row, column)` and `set(row, column, value)` for its `Number`. It also has
/// the static functions `conjugate(x)`, `size_of(x)` for a real number of about that size,
/// `exponent_of(size)` as frexp gives it, and `shifted(x, exponent)` for ldexp.
template <class Matrix>
class Factors {
  using Number = typename Matrix::Number;

 public:
  Factors(const Matrix& lu, const int* pivots) : lu_(lu), pivots_(pivots) {}

  /// It leaves the range only if the result does.
  Number determinant() const {
    const Scaled product = signed_product(lu_.rows);
    return Matrix::shifted(product.mantissa, product.exponent);
  }

  /// Turns `x` from column `j` of the adjoint's inverse into that of the conjugated cofactors.
  void scale_inverse(const Matrix& x, int j, Number determinant, double smallest_normal) const {
    bool is_finite = true;
    bool has_digits = false;
    for (int row = 0; row < x.rows; ++row) {
      const auto size = Matrix::size_of(x(row, 0));
      is_finite &= size * 0 == 0;
      has_digits |= size >= smallest_normal * 0x1p53;
    }
    if (!is_finite || !has_digits) return write_cofactors(x, j);

    const auto size = Matrix::size_of(determinant);
    if (size >= smallest_normal && size * 0 == 0) {
      for (int row = 0; row < x.rows; ++row)
        x.set(row, 0, x(row, 0) * Matrix::conjugate(determinant));
      return;
    }
    const Scaled product = signed_product(lu_.rows);
    if (Matrix::size_of(product.mantissa) == 0) return write_cofactors(x, j);
    for (int row = 0; row < x.rows; ++row) {
      const Number entry = x(row, 0) * Matrix::conjugate(product.mantissa);
      x.set(row, 0, Matrix::shifted(entry, product.exponent));
    }
  }

 private:
  /// The same column by a solve in which the pivots have been cancelled by hand. Nothing is
  /// divided, so a pivot may be zero.
  void write_cofactors(const Matrix& x, int j) const {
    const int side = lu_.rows;
    const Scaled before = signed_product(j);
    int exponent = before.exponent;
    for (int row = 0; row < side; ++row) x.set(row, 0, Number(0));
    x.set(j, 0, Matrix::conjugate(before.mantissa));

    for (int row = j + 1; row < side; ++row) {
      Number next(0);
      for (int k = j; k < row; ++k) {
        next = next - adjoint(row, k) * x(k, 0);
        x.set(k, 0, x(k, 0) * adjoint(row, row));
      }
      x.set(row, 0, next);
      exponent += normalize(x, j, row + 1);
    }
    for (int row = side - 1; row >= 0; --row) {
      Number rest = x(row, 0);
      for (int k = row + 1; k < side; ++k) rest = rest - adjoint(row, k) * x(k, 0);
      x.set(row, 0, rest);
    }
    for (int row = side - 1; row >= 0; --row) {
      const Number held = Matrix::shifted(x(row, 0), exponent);
      x.set(row, 0, x(pivots_[row] - 1, 0));
      x.set(pivots_[row] - 1, 0, held);
    }
  }

  struct Scaled {
    Number mantissa;
    int exponent;
  };

  /// The product of two numbers of such a size is far from the ends of float32's range.
  static Scaled moderated(Number x) {
    const auto size = Matrix::size_of(x);
    if (size > 0x1p-30F && size < 0x1p30F) return {x, 0};
    const int exponent = Matrix::exponent_of(size);
    return {Matrix::shifted(x, -exponent), exponent};
  }

  /// The product of the first `count` pivots, with the sign of all the swaps.
  Scaled signed_product(int count) const {
    int sign = 1;
    for (int row = 0; row < lu_.rows; ++row) sign = pivots_[row] == row + 1 ? sign : -sign;
    Scaled product = {Number(sign), 0};
    for (int row = 0; row < count; ++row) {
      const Scaled pivot = moderated(lu_(row, row));
      const Scaled next = moderated(product.mantissa * pivot.mantissa);
      product = {next.mantissa, product.exponent + pivot.exponent + next.exponent};
    }
    const int rest = Matrix::exponent_of(Matrix::size_of(product.mantissa));
    return {Matrix::shifted(product.mantissa, -rest), product.exponent + rest};
  }

  /// Brings the largest of some rows of `x` to just below 1, and returns the exponent taken out.
  static int normalize(const Matrix& x, int first, int end) {
    auto largest = Matrix::size_of(x(first, 0));
    for (int row = first + 1; row < end; ++row) {
      const auto size = Matrix::size_of(x(row, 0));
      if (size > largest) largest = size;
    }
    const int exponent = Matrix::exponent_of(largest);
    for (int row = first; row < end; ++row) x.set(row, 0, Matrix::shifted(x(row, 0), -exponent));
    return exponent;
  }

  Number adjoint(int i, int j) const { return Matrix::conjugate(lu_(j, i)); }

  Matrix lu_;
  const int* pivots_;
};

}  // namespace retape::determinant
