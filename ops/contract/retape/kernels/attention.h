#pragma once

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// The tensors of attention, or their gradients. All but the mask are (batch, heads, positions,
/// features), not empty, of one floating-point dtype, and have a last stride of 1. Key and value
/// have equally many heads, each of which serves a run of the query's.
struct AttentionTensors {
  Tensor query = {};
  Tensor key = {};
  Tensor value = {};
  /// Absent, or (batch, heads, queries, keys) in any strides. Numbers, which are float32 where the
  /// query has 16 bits, are added to the scores; false adds minus infinity.
  Tensor mask = {};
  Tensor output = {};
};

inline void visit_tensors(const AttentionTensors& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.query, t.key, t.value, t.mask, t.output);
}

struct AttentionSettings {
  double scale = 1;
  bool is_causal = false;  ///< query i sees the keys up to i
  double dropout_p = 0;
  /// 0-d int64, if there is dropout. Of what `uniform` would draw from this seed into float32 of
  /// (batch, heads, keys / 4 rounded up, queries, 4), each number below `dropout_p` drops a weight.
  Tensor seed = {};

  /// The factor on the weights that dropout keeps.
  double kept_scale() const { return dropout_p < 1 ? 1 / (1 - dropout_p) : 0; }
};

inline void visit_tensors(const AttentionSettings& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.seed);
}

/// Writes `tensors.output`, with zeros for a query that sees no key. `statistics` is contiguous,
/// (2, batch, heads, queries), and float32 where the query has 16 bits. It gets a shift and a
/// factor for each query, such that exp(score - shift) * factor is a key's weight before dropout.
RETAPE_KERNEL(attention, void(Out<AttentionTensors, &AttentionTensors::output> tensors,
                              Out<> statistics, const AttentionSettings& settings));

/// From `grads.output`, writes the gradients of query, key and value. If `grads.mask` is present it
/// is contiguous zeros, to which the scores' gradient is added: summed over the queries if it has
/// one row.
RETAPE_KERNEL(attention_backward,
              void(InOut<AttentionTensors, &AttentionTensors::query, &AttentionTensors::key,
                         &AttentionTensors::value, &AttentionTensors::mask>
                       grads,
                   const AttentionTensors& tensors, const Tensor& statistics,
                   const AttentionSettings& settings));

}  // namespace retape::kernels
