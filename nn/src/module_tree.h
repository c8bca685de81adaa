#pragma once

#include <vector>

#include "retape/nn/module.h"

namespace retape::detail {

/// All that a module and its descendants list, in order. What is listed twice is here twice.
struct ModuleTree {
  explicit ModuleTree(const nn::Module& root);

  /// The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;

  std::vector<nn::Module*> modules;
  std::vector<NamedTensor> parameters;
  std::vector<NamedTensor> buffers;
};

}  // namespace retape::detail
