#include "retape/autograd/node.h"

namespace retape::autograd {
namespace {

// The nodes that this thread still has to free. Set while one is being freed.
constinit thread_local detail::SmallVector<detail::Ref<Node>, 16>* doomed = nullptr;

}  // namespace

// Releasing the edges in place would recurse once for each node of a chain. Instead the outermost
// destructor runs a loop, and the ones that it sets off only add to its list.
Node::~Node() {
  detail::SmallVector<detail::Ref<Node>, 16> own;
  auto*& list = doomed;
  const bool outermost = list == nullptr;
  if (outermost) list = &own;
  for (detail::Edge& edge : edges) {
    if (edge.node) list->push_back(std::move(edge.node));
  }
  // A hook may hold tensors from earlier on the tape, so it too must go inside the loop.
  hooks = {};
  if (!outermost) return;
  while (!own.empty()) {
    const detail::Ref<Node> last = std::move(own.back());
    own.pop_back();
  }
  list = nullptr;
}

}  // namespace retape::autograd
