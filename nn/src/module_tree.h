#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/nn/module.h"

namespace retape::detail {

/// All that a module and its descendants list. What is listed twice is here twice.
class ModuleTree {
 public:
  struct Buffer {
    NamedTensor named;
    bool persistent;
  };

  struct Node {
    nn::Module* module;
    std::string path;
    std::vector<int64_t> children = {};
    std::vector<NamedTensor> parameters = {};
    std::vector<Buffer> buffers = {};
  };

  explicit ModuleTree(const nn::Module& root);

  std::vector<NamedTensor> parameters() const;
  std::vector<NamedTensor> buffers() const;
  /// The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;

  /// Each before its descendants.
  std::vector<Node> nodes;
};

/// Keeps the first name of each tensor.
std::vector<NamedTensor> without_ties(const std::vector<NamedTensor>& listed);

}  // namespace retape::detail
