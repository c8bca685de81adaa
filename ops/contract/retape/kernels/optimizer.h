#pragma once

#include <span>

#include "retape/core/kernel_table.h"
#include "retape/update/rules.h"

namespace retape::kernels {

/// One parameter's share of a step. All but the count are float32, or all float64, with the same
/// gapless strides and at least one element.
struct UpdateShare {
  Tensor parameter;
  Tensor grad;
  Tensor buffers[update::max_buffers];  ///< those that the rule does not use are undefined
  Tensor step;                          ///< 0-d float64, which the kernel adds one to first
  bool is_first;                        ///< stands in for the count where there is none
};

/// What a schedule changes is a tensor on the device, since a captured graph of kernels would
/// freeze a plain value.
struct UpdateSettings {
  Tensor lr;        ///< 0-d float64
  Tensor momentum;  ///< likewise, or undefined for a method without
  update::Rule rule;
};

/// Applies update::updated to all the parameters, which may differ in dtype, in one pass.
RETAPE_KERNEL(optimizer_step,
              void(std::span<const UpdateShare> shares, const UpdateSettings& settings));

}  // namespace retape::kernels
