#pragma once

#include <cstdint>

#include "loops/tables.h"
#include "retape/ranges/norm_units.h"

// The inner loops of the norms. A pointer to a weight, a bias, a mean or a gradient may be null.

namespace retape::cpu_backend {

/// The sums of a and of a * d, where d is x * unit - centre, and a is the gradient or else d too.
struct NormSums {
  double plain = 0;
  double product = 0;
};

/// The mean and variance of a set, from NormSums. Those are first taken about zero in a unit of 1,
/// which is good enough for most data and saves a pass. The functions are always inlined, because
/// loops built for different instruction sets must not share one copy of them.
template <class T>
struct Moments {
  /// Enough to change the unit, and then to close in on the mean of equal elements.
  static constexpr int most_rounds = 5;

  /// Takes the sums in the present unit and about the present centre. Returns whether they serve.
  /// If not, it has moved those two to where the sums should be taken again.
  [[gnu::always_inline]] bool settle(NormSums sums, double count, double eps) {
    shift = sums.plain / count;
    variance = sums.product / count - shift * shift;
    if (unit == 1) {
      unit = ranges::measuring_unit<T>(centre + shift, variance + eps);
      if (unit != 1) [[unlikely]] {
        centre = 0;
        return false;
      }
    }
    // Far from the mean, the variance is a difference of two large numbers and loses its digits.
    if (!(shift * shift > 2 * variance)) [[likely]]
      return true;
    const T nearer = centre + shift;
    shift -= static_cast<double>(nearer) - centre;
    centre = nearer;
    return false;
  }

  [[gnu::always_inline]] void write_mean(T& mean, T& rest) const {
    const T rounded = centre + shift;
    mean = rounded;
    rest = (static_cast<double>(centre) - rounded) + shift;
    if (unit != 1) [[unlikely]]
      mean /= unit, rest /= unit;
  }

  [[gnu::always_inline]] T inverse_std(double eps) const {
    // In a small unit eps may underflow, which matters if there is nothing else.
    if (variance <= 0) return 1 / __builtin_sqrt(eps);
    return unit / __builtin_sqrt(variance + eps * unit * unit);
  }

  T unit = 1;
  T centre = 0;
  double shift = 0;  ///< from the centre to the mean
  double variance = 0;
};

/// For (x * unit - centre) * factor + grad * grad_factor + offset. The unit is a power of two.
template <class T>
struct NormCoefficients {
  T* unit;
  T* centre;
  T* factor;
  T* grad_factor;
  T* offset;
};

template <class T>
struct NormRows {
  const T* input;
  const T* weight;
  T* mean;
  T* mean_rest;
  T* inverse_std;
  int64_t count;
  int64_t length;
};

template <class T>
struct NormLoops {
  void (*normalize_rows)(T* out, const NormRows<T>& rows, const T* bias, double eps);
  /// Adds to the gradients of the weight and the bias, which are both null or neither.
  void (*rows_backward)(T* input_grad, T* weight_grad, T* bias_grad, const T* grad,
                        const NormRows<T>& rows);

  // In the remaining functions, `grad` and `out` have the layout of `x`.

  /// Sums all the lines of `x` into `sums[0]`. Each further one of the `sets` covers the same
  /// lines, moved on by one line's length.
  void (*sum_lines)(NormSums* sums, int64_t sets, const MatrixLines<T>& x, const T* grad,
                    const NormCoefficients<T>& with);
  /// The coefficients move on by `step` from one line to the next.
  void (*map_lines)(T* out, const MatrixLines<T>& x, const T* grad, const NormCoefficients<T>& with,
                    int64_t step);

  /// In these two, each column has its own centre and coefficients. sum_columns adds to the sums
  /// that are already there.
  void (*sum_columns)(T* plain, T* product, const MatrixLines<T>& x, const T* grad,
                      const NormCoefficients<T>& with);
  void (*map_columns)(T* out, const MatrixLines<T>& x, const T* grad,
                      const NormCoefficients<T>& with);
};

}  // namespace retape::cpu_backend
