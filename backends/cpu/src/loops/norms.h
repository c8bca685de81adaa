#pragma once

#include <cstdint>

#include "loops/tables.h"

// The inner loops of the norms. A pointer to a weight, a bias, a mean or a gradient may be null.

namespace retape::cpu_backend {

/// The sums of a and of a * (x - centre), where a is the gradient or, without one, x - centre too.
struct NormSums {
  double plain = 0;
  double product = 0;
};

// The mean and variance that follow from NormSums. The functions are always inlined, because loops
// built for different instruction sets must not share one copy of them.
struct Moments {
  [[gnu::always_inline]] Moments(NormSums sums, double count)
      : shift(sums.plain / count), variance(sums.product / count - shift * shift) {}

  /// Whether the centre was close enough to the mean. If it is far away, the variance is a
  /// difference of two large numbers and loses its digits. The sums are first taken about zero,
  /// which is good enough for most data and saves a pass, and are taken again about the mean if
  /// this fails.
  [[gnu::always_inline]] bool is_accurate() const { return shift * shift <= 2 * variance; }

  [[gnu::always_inline]] double inverse_std(double eps) const {
    return 1 / __builtin_sqrt((variance < 0 ? 0 : variance) + eps);
  }

  double shift;  ///< from the centre to the mean
  double variance;
};

/// For (x - centre) * factor + grad * grad_factor + offset.
template <class T>
struct NormCoefficients {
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
                    const T* centre);
  /// The coefficients move on by `step` from one line to the next.
  void (*map_lines)(T* out, const MatrixLines<T>& x, const T* grad, const NormCoefficients<T>& with,
                    int64_t step);

  /// In these two, each column has its own centre and coefficients. sum_columns adds to the sums
  /// that are already there.
  void (*sum_columns)(T* plain, T* product, const MatrixLines<T>& x, const T* grad,
                      const T* centre);
  void (*map_columns)(T* out, const MatrixLines<T>& x, const T* grad,
                      const NormCoefficients<T>& with);
};

}  // namespace retape::cpu_backend
