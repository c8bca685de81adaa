#pragma once

// The modified Bessel functions of single numbers, for every backend. `Math` brings the C library's
// functions. Each takes the order of a derivative, 0 for the value, and sums terms of one sign,
// since the usual identities for the derivatives cancel near zero or far from it.

namespace retape::pointwise::scalar {

/// `first` and its successors, each `ratio(k)` times the last, while they matter. NaN ends it.
template <class Ratio>
double sum_of_series(double first, int k, const Ratio& ratio) {
  double term = 1;
  double sum = 1;
  for (const int end = k + 500; k < end && term > 0x1p-55 * sum; ++k) {
    term *= ratio(k);
    sum += term;
  }
  return first * sum;
}

/// From here on, the terms of the asymptotic series vanish before they grow again.
inline bool is_far(int n, double size) { return size > 21 + 2 * n; }

/// The n-th derivative of I0 by its power series.
inline double i0_series(int n, double x) {
  double first = n % 2 != 0 ? x : 1;
  for (int k = 1; k <= (n + 1) / 2; ++k) first *= (k - 0.5) / k;
  return sum_of_series(first, (n + 1) / 2, [=](double k) {
    return x * x * ((k + 0.5) / ((k + 1) * (2 * k + 2 - n) * (2 * k + 1 - n)));
  });
}

/// The n-th derivative of exp(-x) I0(x) by its asymptotic series.
template <class Math>
double i0e_tail(int n, double x) {
  double first = 0.39894228040143267794 / Math::sqrt(x);
  for (int k = 0; k < n; ++k) first *= -(k + 0.5) / x;
  return sum_of_series(first, 0, [=](double k) {
    return k + n < 2 * x ? (k + 0.5) * (k + 0.5 + n) / (2 * (k + 1) * x) : 0;
  });
}

/// Its slope from the right, for an x that is not negative.
template <class Math>
double positive_i0e(int n, double x) {
  if (is_far(n, x)) return i0e_tail<Math>(n, x);
  if (n == 0) return Math::exp(-x) * i0_series(0, x);
  // Kummer's function 1F1(1/2; n + 1; 2x).
  double first = Math::exp(-2 * x);
  for (int k = 1; k <= n; ++k) first *= (1.0 - 2 * k) / k;
  return sum_of_series(first, 0,
                       [=](double k) { return x * ((2 * k + 1) / ((k + n + 1) * (k + 1))); });
}

/// I0. Its first derivative is I1.
template <class Math>
double i0(int n, double x) {
  const double size = x < 0 ? -x : x;
  if (!is_far(n, size)) return i0_series(n, x);
  const double sign = x < 0 && n % 2 != 0 ? -1 : 1;
  if (size > 1000) return sign * Math::exp(size);
  double sum = 0;
  double binomial = 1;
  for (int k = 0; k <= n; ++k) {
    sum += binomial * i0e_tail<Math>(k, size);
    binomial = binomial * (n - k) / (k + 1);
  }
  // The whole exponential would overflow before the result does.
  const double root = Math::exp(size / 2);
  return sign * root * sum * root;
}

/// exp(-|x|) I0(x). At its kink the odd derivatives are zero.
template <class Math>
double i0e(int n, double x) {
  const double at_size = positive_i0e<Math>(n, x < 0 ? -x : x);
  return n % 2 == 0 || x > 0 ? at_size : x == 0 ? 0 : -at_size;
}

/// exp(-|x|) I1(x), which above zero is the sum of i0e and its slope.
template <class Math>
double i1e(int n, double x) {
  const double size = x < 0 ? -x : x;
  if (n == 0 && !is_far(1, size)) return Math::exp(-size) * i0_series(1, x);
  const double at_size = positive_i0e<Math>(n, size) + positive_i0e<Math>(n + 1, size);
  return n % 2 != 0 || x > 0 ? at_size : x == 0 ? 0 : -at_size;
}

}  // namespace retape::pointwise::scalar
