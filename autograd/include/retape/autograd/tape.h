#pragma once

#include <vector>

#include "retape/autograd/node.h"

// Reading a tape without running it.

namespace retape::detail {

/// Every node that `results` were computed through, each once, nearest first.
RETAPE_API std::vector<Ref<autograd::Node>> nodes_behind(const std::vector<Tensor>& results);

/// The leaf whose gradient a node accumulates. Undefined for other nodes, or if the leaf is gone.
RETAPE_API Tensor leaf_of(autograd::Node& node);

}  // namespace retape::detail
