#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "arguments.h"
#include "retape/optim/lbfgs.h"

namespace retape::python {

/// All that a C++ optimiser fixes when it is built. Empty groups are left out.
struct OptimizerLayout {
  std::string name;
  optim::LineSearch line_search = optim::LineSearch::none;
  std::vector<Tensors> parameters = {};  ///< of each group

  bool operator==(const OptimizerLayout& other) const {
    const auto same_tensors = [](const Tensors& a, const Tensors& b) {
      // A tensor that has stopped being a leaf must meet the constructor's check again.
      return std::ranges::equal(
          a, b, [](const Tensor& x, const Tensor& y) { return x.is_same(y) && x.is_leaf(); });
    };
    return name == other.name && line_search == other.line_search &&
           std::ranges::equal(parameters, other.parameters, same_tensors);
  }
};

/// The C++ optimiser that a Python one keeps from step to step. It has state only during a step,
/// so that state which the user deletes, replaces or moves to another device is freed at once.
struct KeptOptimizer {
  OptimizerLayout layout;
  std::shared_ptr<optim::Optimizer> optimizer;  ///< null if there are no parameters
};

/// Gives the C++ optimiser the settings in a list of groups, ahead of a replay that calls no step.
/// False if the parameters have changed, or a setting is no valid number.
bool push_settings(KeptOptimizer& kept, nb::handle groups);

}  // namespace retape::python
