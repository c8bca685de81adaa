#include "retape/autograd/tape.h"

#include "accumulator.h"
#include "node_hooks.h"
#include "node_index.h"
#include "retape/autograd/history.h"

namespace retape::detail {

std::vector<Ref<autograd::Node>> nodes_behind(const std::vector<Tensor>& results) {
  std::vector<Ref<autograd::Node>> nodes;
  NodeIndex seen;
  const auto visit = [&](const Edge& edge) {
    if (edge.node && std::exchange(seen[edge.node.get()], 0) == NodeIndex::absent) {
      nodes.push_back(edge.node);
    }
  };
  for (const Tensor& result : results) {
    if (result.defined()) visit(edge_of(result));
  }
  for (size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    for (const Edge& edge : nodes[i]->edges) visit(edge);
  }
  return nodes;
}

Tensor leaf_of(autograd::Node& node) {
  return node.is_accumulator() ? static_cast<Accumulator&>(node).leaf() : Tensor();
}

GradSlot grad_slot_of(const TensorImpl& leaf) {
  return leaf.history.owns_node ? static_cast<Accumulator&>(*leaf.history.node).slot() : GradSlot();
}

bool has_hooks(const TensorImpl& tensor) {
  auto* node = static_cast<autograd::Node*>(tensor.history.node.get());
  return node && node->hooks && !NodeHooks::of(*node).empty();
}

uint64_t leaves_made() { return Accumulator::made.load(std::memory_order_relaxed); }

uint64_t leaf_number(const TensorImpl& leaf) {
  return static_cast<const Accumulator&>(*leaf.history.node).number;
}

}  // namespace retape::detail
