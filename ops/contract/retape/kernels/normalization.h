#pragma once

#include "retape/core/kernel_table.h"

// A norm cuts its input into sets of elements, and gives
// (input - the set's mean) * the set's inverse_std * weight + bias.

namespace retape::kernels {

/// The tensors of a norm, or their gradients. `input` and `output` are not empty, and have one
/// floating-point dtype and one layout without gaps. `weight` and `bias` are contiguous, may be
/// absent, and are float32 where the input has 16 bits.
struct NormTensors {
  Tensor input = {};
  Tensor weight = {};
  Tensor bias = {};
  Tensor output = {};
};

inline void visit_tensors(const NormTensors& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.input, t.weight, t.bias, t.output);
}

/// Vectors with an element for each set, in the weight's dtype.
struct NormStatistics {
  Tensor inverse_std = {};  ///< 1 / sqrt(biased variance + eps)
  Tensor mean = {};
  Tensor mean_rest = {};  ///< what rounding left out of the mean; absent if that is, or is given
  Tensor variance = {};   ///< unbiased; may be absent
  double eps = 0;
  bool given = false;  ///< they are constants, which the forward reads instead of writing
};

inline void visit_tensors(const NormStatistics& t, Access access, TensorVisitor visit) {
  visit_each(visit, t.given ? Access::read : access, t.inverse_std, t.mean, t.mean_rest,
             t.variance);
}

/// Writes `tensors.output` and the statistics.
using Norm = void(Out<NormTensors, &NormTensors::output> tensors, Out<NormStatistics> statistics);

/// From `grads.output`, writes whichever of the other three gradients are present.
using NormBackward =
    void(Out<NormTensors, &NormTensors::input, &NormTensors::weight, &NormTensors::bias> grads,
         const Tensor& input, const Tensor& weight, const NormStatistics& statistics);

/// The sets are equal runs of a contiguous input, each as long as the weight. If `mean` is absent
/// it counts as zero, which makes this the RMS norm.
RETAPE_KERNEL(layer_norm, Norm);
RETAPE_KERNEL(layer_norm_backward, NormBackward);

// In the other two, the input is (batch, channels, ...), either contiguous or with the channels
// innermost, and each channel has one weight.

/// The sets are equal groups of each sample's channels.
RETAPE_KERNEL(group_norm, Norm);
RETAPE_KERNEL(group_norm_backward, NormBackward);

/// The sets are the channels. Only here can the statistics be given.
RETAPE_KERNEL(batch_norm, Norm);
RETAPE_KERNEL(batch_norm_backward, NormBackward);

}  // namespace retape::kernels
