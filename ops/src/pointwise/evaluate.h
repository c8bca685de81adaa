#pragma once

#include <cstdint>

#include "retape/ops/op.h"
#include "retape/pointwise/function.h"

// The untemplated body that all pointwise ops share.

namespace retape::detail {

/// A pointwise function as plain data.
struct PointwiseSpec {
  const char* name;
  int function;  ///< its index in pointwise::All
  int operands;
  int parameters;
  pointwise::Domain domain;
  pointwise::Result gives;
  int derivatives = 0;
  unsigned reads[pointwise::max_derivatives] = {};
  /// Each derivative in differentiable ops, given the result's gradient and what it reads.
  Tensor (*composed[pointwise::max_derivatives])(Inputs) = {};
};

Tensor pointwise_forward(const PointwiseSpec& spec, Inputs operands);
void pointwise_update(const PointwiseSpec& spec, Inputs operands);
void pointwise_save(const PointwiseSpec& spec, Saver& saver);
TensorList pointwise_backward(const PointwiseSpec& spec, const Context& context);
TensorList pointwise_tangent(const PointwiseSpec& spec, const TangentContext& t);
/// The first `promoted` operands decide the dtype.
TensorList pointwise_batch(const OpInfo& info, const void* op, int64_t promoted,
                           const BatchContext& b);

}  // namespace retape::detail
