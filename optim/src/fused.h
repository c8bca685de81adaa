#pragma once

#include <string_view>

#include "retape/optim/optimizer.h"
#include "retape/update/rules.h"

// What SGD, Adam, RMSprop and Adagrad share: one kernel call for each group, on state that follows
// its parameter's dtype, device and strides.

namespace retape::detail {

/// A group's settings as the kernel takes them.
struct Recipe {
  update::Rule rule;
  std::string_view momentum = {};                      ///< the name of that setting, if any
  std::string_view buffers[update::max_buffers] = {};  ///< their names; empty where one is unused
  double initial_value = 0;                            ///< of the buffers

  bool counts_steps() const { return rule.method != update::Method::sgd; }
};

void fused_update(optim::Optimizer& optimizer, Recipe (*recipe_of)(const optim::ParamGroup&));

void check_fused_state(const optim::Optimizer& optimizer, const optim::ParamGroup& group,
                       const Recipe& recipe);

}  // namespace retape::detail
