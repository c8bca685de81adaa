#pragma once

// The kinds of distance that have kernels, and how their sums keep their range and their digits.
// Every backend compiles this file, so it includes nothing. The functions are always inlined,
// because loops built for different instruction sets must not share one copy of them.

namespace retape::ranges {

enum class Metric : unsigned char {
  manhattan,
  euclidean,
  /// The kernel may expand the square into products, for pairs that keep most of their digits so.
  euclidean_by_products,
  chebyshev,
};

/// The power of two by which to multiply float64 differences before summing their squares again, or
/// 1 if the first sum holds.
[[gnu::always_inline]] inline double unit_for_squares(double sum) {
  if (sum > 0x1p900) return 0x1p-600;
  return sum < 0x1p-900 ? 0x1p600 : 1;
}

/// Adds `term` to `sum`, and what that rounds away to `error`, by Knuth's TwoSum. The error is NaN
/// once the sum is not finite.
template <class Number>
[[gnu::always_inline]] inline void add_with_error(Number& sum, Number& error, Number term) {
  const Number total = sum + term;
  const Number taken = total - sum;
  error = error + ((sum - (total - taken)) + (term - taken));
  sum = total;
}

}  // namespace retape::ranges
