#pragma once

#include <vector>

#include "retape/autograd/engine.h"
#include "retape/autograd/node.h"
#include "retape/core/callback.h"

// Reading a tape without changing it.

namespace retape::detail {

/// Every node that `results` were computed through, each once, nearest first.
RETAPE_API std::vector<Ref<autograd::Node>> nodes_behind(const std::vector<Tensor>& results);

/// The leaf whose gradient a node accumulates. Undefined for other nodes, or if the leaf is gone.
RETAPE_API Tensor leaf_of(autograd::Node& node);

/// Leaves are numbered across all threads, in the order in which they first required grad.
uint64_t leaves_made();
uint64_t leaf_number(const TensorImpl& leaf);

class ObjectMutex;

/// Where a leaf keeps its gradient, and the lock that every other use of it takes.
struct GradSlot {
  ObjectMutex* mutex = nullptr;
  Tensor* grad = nullptr;
};

/// Empty for a tensor that has never had a gradient nor required one, and for one that is no leaf.
GradSlot grad_slot_of(const TensorImpl& leaf);

/// Whether a hook waits for the tensor's gradient.
bool has_hooks(const TensorImpl& tensor);

struct WithinOptions {
  bool create_graph = false;
  bool retain_graph = true;
  size_t unwanted = 0;  ///< how many of the last inputs only bound the pass, and get no gradient
};

/// The gradients that reach `inputs` from `outputs`, undefined where none does. Unlike
/// autograd::grad it treats the inputs as leaves without hooks, and does not look behind them. By
/// default the tape stays as it is.
std::vector<Tensor> grads_within(std::span<const Tensor> outputs, std::span<const Tensor> seeds,
                                 std::span<const Edge> inputs, const WithinOptions& options = {});

/// autograd::grad with is_grads_batched. It is defined in transforms/, which this layer cannot see.
std::vector<Tensor> batched_grads(const std::vector<Tensor>& outputs,
                                  const std::vector<Tensor>& inputs, autograd::GradOptions options);

/// Has the outermost backward that is filling grad() on this thread call `then` as it ends, unless
/// it throws. A second request with the same `key` is dropped. Only a hook of a leaf may ask.
void after_backward(const void* key, Callback<void()> then);

/// How many backward passes this thread has begun.
int64_t passes_begun();

}  // namespace retape::detail
