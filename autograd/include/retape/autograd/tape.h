#pragma once

#include <vector>

#include "retape/autograd/node.h"

// Reading a tape without running it.

namespace retape::detail {

/// Every node that `results` were computed through, each once, nearest first.
RETAPE_API std::vector<Ref<autograd::Node>> nodes_behind(const std::vector<Tensor>& results);

/// The leaf whose gradient a node accumulates. Undefined for other nodes, or if the leaf is gone.
RETAPE_API Tensor leaf_of(autograd::Node& node);

/// Leaves are numbered across all threads, in the order in which they first required grad.
uint64_t leaves_made();
uint64_t leaf_number(const TensorImpl& leaf);

/// How many backward passes this thread has begun.
int64_t passes_begun();

}  // namespace retape::detail
