#pragma once

#include <cstdint>

// The inner loops of softmax and cross-entropy, over the rows of a contiguous matrix.

namespace retape::cpu_backend {

/// Rows that follow one another.
template <class T>
struct RowBlock {
  const T* first;
  int64_t count;
  int64_t length;
};

/// The weight of each class in one row's cross-entropy, after label smoothing.
template <class T>
struct TargetDistribution {
  int64_t target;    ///< negative for a row that is ignored, which has no weights either
  T target_weight;   ///< of the target class
  T smoothing;       ///< added for every class, times that class's weight
  const T* weights;  ///< null for ones
};

template <class T>
struct RowLoops {
  void (*softmax)(T* out, const RowBlock<T>& rows, bool log);
  void (*softmax_backward)(T* out, const T* grad, const RowBlock<T>& results, bool log);
  /// These two take a distribution, and a gradient, for each row.
  void (*cross_entropy)(T* losses, const RowBlock<T>& rows, const TargetDistribution<T>* targets);
  void (*cross_entropy_backward)(T* out, const RowBlock<T>& rows,
                                 const TargetDistribution<T>* targets, const T* grads);
};

}  // namespace retape::cpu_backend
