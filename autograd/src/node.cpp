#include "retape/autograd/node.h"

#include <bit>

namespace retape::autograd {
namespace {

/// Nodes that nothing refers to any more. They are linked through `sequence`, which they no longer
/// need, so that freeing a tape allocates nothing and cannot fail.
class DeletionStack {
 public:
  void push(Node* node) { node->sequence = std::bit_cast<uintptr_t>(std::exchange(top_, node)); }

  Node* pop() {
    if (!top_) return nullptr;
    return std::exchange(top_, std::bit_cast<Node*>(static_cast<uintptr_t>(top_->sequence)));
  }

 private:
  Node* top_ = nullptr;
};

// The nodes that this thread still has to free. Set while one is being freed.
constinit thread_local DeletionStack* pending_deletions = nullptr;

}  // namespace

// Releasing the edges in place would recurse once for each node of a chain. Instead the outermost
// destructor runs a loop, and the ones that it sets off only add to its list.
Node::~Node() {
  DeletionStack own;
  auto*& list = pending_deletions;
  const bool outermost = list == nullptr;
  if (outermost) list = &own;
  // Release the hooks first. A hook may hold tensors from earlier on the tape, and while the edges
  // still refer to their nodes, dropping them cannot start a recursion.
  hooks = {};
  for (detail::Edge& edge : edges) {
    if (Node* node = edge.node.leak(); node && node->release()) list->push(node);
  }
  if (!outermost) return;
  while (Node* node = own.pop()) node->destroy();
  list = nullptr;
}

}  // namespace retape::autograd
