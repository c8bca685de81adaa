#pragma once

#include <span>

#include "retape/core/kernel_table.h"
#include "retape/update/rules.h"

namespace retape::kernels {

/// One parameter's tensors for an optimiser step. All but `step` are float32, or all float64, with
/// the same gapless strides and at least one element. The exception is NAdam's
/// `update::momentum_product_buffer`, which the kernel first multiplies by the step's momentum.
struct UpdateShare {
  Tensor parameter;
  Tensor grad;
  Tensor buffers[update::max_buffers];  ///< those that the rule does not use are undefined
  Tensor step;                          ///< 0-d float64, which the kernel adds one to first
  bool is_first;                        ///< whether this is the first step, if there is no `step`
};

using UpdateShares = std::span<const UpdateShare>;

inline void visit_tensors(UpdateShares shares, Access access, TensorVisitor visit) {
  for (const UpdateShare& share : shares) {
    visit_each(visit, access, share.parameter, share.step);
    for (const Tensor& buffer : share.buffers) visit(buffer, access);
    visit(share.grad, Access::read);
  }
}

/// What a schedule changes is a tensor on the device, since a captured graph of kernels would
/// freeze a plain value.
struct UpdateSettings {
  Tensor lr;        ///< 0-d float64
  Tensor momentum;  ///< likewise, or undefined for a method without
  update::Rule rule;
};

inline void visit_tensors(const UpdateSettings& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.lr, t.momentum);
}

/// Applies update::updated to all the parameters, which may differ in dtype, in one pass.
RETAPE_KERNEL(optimizer_step, void(InOut<UpdateShares> shares, const UpdateSettings& settings));

}  // namespace retape::kernels
