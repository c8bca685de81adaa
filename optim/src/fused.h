#pragma once

#include <string_view>

#include "retape/optim/optimizer.h"
#include "retape/update/rules.h"

// What all optimisers but L-BFGS share: one kernel call for each group, on state that follows its
// parameter's dtype, device and strides.

namespace retape::detail {

/// A group's settings as the kernel takes them.
struct StepConfig {
  update::Rule rule;
  std::string_view momentum = {};                      ///< the momentum setting's name, if any
  std::string_view buffers[update::max_buffers] = {};  ///< state names; empty where unused
  double initial_value = 0;                            ///< what new buffers are filled with
  bool first_starts_at_lr = false;  ///< whether a new first buffer is filled with the rate instead

  bool counts_steps() const { return rule.method != update::Method::sgd; }
  bool has_momentum_product() const { return rule.method == update::Method::nadam; }
};

/// Steps every parameter that has a gradient, and creates the state that is missing.
void fused_update(optim::Optimizer& optimizer, StepConfig (*config_of)(const optim::ParamGroup&));

/// Throws if a parameter's state is incomplete or has the wrong shape.
void check_fused_state(const optim::Optimizer& optimizer, const optim::ParamGroup& group,
                       const StepConfig& config);

}  // namespace retape::detail
