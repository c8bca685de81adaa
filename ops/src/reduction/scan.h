#pragma once

#include <cstdint>

#include "retape/ops/op.h"

// What the ops that run along a dim have in common.

namespace retape::detail {

/// The sizes before, of and after `dim`, each multiplied together.
Shape blocks_of(const Tensor& x, int64_t dim);

/// The dim that a scan runs along, and the end that it starts from.
struct ScanDirection {
  int64_t dim;
  bool reverse = false;

  ScanDirection opposite() const { return {dim, !reverse}; }

  /// As kernels::scan, for tensors of any shape and dtype.
  Tensor scan(const Tensor& factors, const Tensor& terms) const;

  /// Each element's predecessor, with `first` for the element that has none.
  Tensor previous(const Tensor& x, double first) const;
};

/// The batching rule of a scan. A 0-d sample is scanned as one element.
template <class Op>
TensorList scan_batch(Op op, const BatchContext& b) {
  ++op.direction.dim;
  const bool has_dim = b.sample(0).dim() > 0;
  TensorList inputs;
  for (int64_t i = 0; i < b.input_count(); ++i) {
    inputs.push_back(has_dim ? b.batched(i) : b.batched(i).unsqueeze(1));
  }
  TensorList results = call_for(b, op, InputList().add_all(inputs));
  for (Tensor& result : results) {
    if (!has_dim) result = result.squeeze(1);
  }
  return results;
}

/// result[i] = factors[i] * result[i - 1] + terms[i]. Its gradient is another of its kind.
struct LinearRecurrence {
  static constexpr const char* name = "linear_recurrence";
  ScanDirection direction;

  /// The gradient that reaches each result, directly and through those after it.
  static Tensor total_grad(ScanDirection direction, const Tensor& factors, const Tensor& grad);

  Tensor forward(const Tensor& factors, const Tensor& terms) const {
    return direction.scan(factors, terms);
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output();
  }
  TensorList backward(const Context& c) const;
  TensorList batch(const BatchContext& b) const { return scan_batch(*this, b); }
};

}  // namespace retape::detail
