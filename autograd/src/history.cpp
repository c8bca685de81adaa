#include "retape/autograd/history.h"

#include <atomic>
#include <mutex>

#include "retainer.h"
#include "retape/autograd/region.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/fork.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

using autograd::Node;

class RegionNode : public Node, public Pooled {
 public:
  RegionNode(const TensorImpl& root, const TensorImpl& view)
      : Node(++thread_state.nodes_made), region_(root, view) {}

  void destroy() noexcept override { delete this; }

 protected:
  Region region_;
};

/// Stands in for the chain of view ops from a root to one of its views.
class ViewRead final : public RegionNode {
 public:
  using RegionNode::RegionNode;
  std::string_view name() const override { return "as_strided"; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> /*wanted*/,
                      PendingGrad pending) override {
    return region_.read_backward(grads[0], pending());
  }
  bool is_view() const override { return true; }
  Tensor view_of(const Tensor& other) override { return region_.view_of(other); }
};

/// A root after a write through one of its views. Its inputs are the old root and the new values.
class ViewWrite final : public RegionNode {
 public:
  using RegionNode::RegionNode;
  std::string_view name() const override { return "copy_slices"; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> /*wanted*/,
                      PendingGrad /*pending*/) override {
    return region_.write_backward(grads[0]);
  }
};

Edge current_edge(const TensorImpl& tensor) {
  if (!tensor.history.requires_grad) return {};
  return {Ref<Node>::share(static_cast<Node*>(tensor.history.node.get())), tensor.history.output};
}

Tensor handle(TensorImpl& impl) { return Tensor(Ref<TensorImpl>::share(&impl)); }

Edge read_from(const TensorImpl& root, TensorImpl& view) {
  auto node = Ref<Node>::adopt(new ViewRead(root, view));
  node->edges.push_back(current_edge(root));
  node->outputs.emplace_back(handle(view));
  return {std::move(node)};
}

// Several threads may read one stale view at once; only the first rebuilds it.
void refresh(TensorImpl& view, const TensorImpl& root) {
  static constinit std::mutex mutex;
  const ProcessLock lock(mutex);
  if (view.history.epoch == root.history.epoch) return;
  if (root.history.requires_grad || view.history.requires_grad) {
    set_edge(view, read_from(root, view));
  }
  std::atomic_ref(view.history.epoch).store(root.history.epoch, std::memory_order_release);
}

bool is_leaf_requiring_grad(const TensorImpl& tensor) {
  return tensor.history.requires_grad &&
         static_cast<const Node&>(*tensor.history.node).is_accumulator();
}

}  // namespace

Edge edge_of(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  if (const TensorImpl* root = tracked_root(impl)) {
    const uint32_t seen = std::atomic_ref(impl.history.epoch).load(std::memory_order_acquire);
    if (seen != root->history.epoch) refresh(impl, *root);
  } else if (const History& history = impl.history; history.untracked) [[unlikely]] {
    RETAPE_CHECK(
        !history.requires_grad || !history.root || history.epoch == history.root->history.epoch,
        AutogradError,
        "{}: its result shows the elements of an input that has been changed in place since; let "
        "its forward return a clone",
        static_cast<const Node&>(*history.node).name());
  }
  return current_edge(impl);
}

void set_edge(TensorImpl& tensor, Edge edge) {
  History& history = tensor.history;
  if (history.owns_node) history.node->disown();
  history.owns_node = false;
  if (history.retainer) [[unlikely]] {
    retainer_of(tensor)->follow(edge);
  }
  history.node = Ref<NodeBase>::adopt(edge.node.leak());
  history.output = edge.output;
  // Write the flag only if it changes, because other threads may be reading it while this one
  // refreshes a view.
  if (!history.requires_grad) history.requires_grad = true;
}

void mark_view(const Tensor& view, const Tensor& base, bool grad_enabled) {
  History& history = view.impl().history;
  const History& of_base = base.impl().history;
  TensorImpl* root = of_base.untracked ? of_base.root.get() : tracked_root(base.impl());
  history.root = Ref<TensorImpl>::share(root ? root : &base.impl());
  history.epoch = history.root->history.epoch;
  history.alias_id = of_base.alias_id;
  // A view made under NoGrad is untracked only if its base requires grad. Many ops return a view of
  // a temporary, and those results would otherwise never accept a recorded write.
  history.untracked = of_base.untracked || (!grad_enabled && requires_grad(base.impl()));
}

void become_view(const Tensor& tensor, const Tensor& view, bool same_cells) {
  TensorImpl& impl = tensor.impl();
  if (!same_cells && !impl.history.untracked && !tracked_root(impl)) {
    const Tensor whole = alias(tensor);
    whole.impl().history = impl.history;
    whole.impl().history.retainer = {};
    impl.history.root = Ref<TensorImpl>::share(&whole.impl());
  }
  const TensorImpl& shown = view.impl();
  impl.contiguous = shown.contiguous;
  impl.offset = shown.offset;
  impl.numel = shown.numel;
  impl.shape = shown.shape;
  impl.strides = shown.strides;
  if (shown.history.requires_grad) set_edge(impl, current_edge(shown));
}

void check_recordable_write(std::string_view op, const Tensor& target) {
  const TensorImpl& impl = target.impl();
  RETAPE_CHECK(
      !impl.history.untracked, AutogradError,
      "{}_: this view was made under NoGrad or inside a custom op, so a write to it cannot "
      "be recorded; clone it, or make and write it both under NoGrad or both outside",
      op);
  const TensorImpl* root = tracked_root(impl);
  RETAPE_CHECK(!is_leaf_requiring_grad(root ? *root : impl), AutogradError,
               "{}_: {} that requires grad cannot be changed in place; do it under rt::NoGrad, or "
               "clone the tensor first",
               op, root ? "a view of a leaf" : "a leaf");
  RETAPE_CHECK(!root || root->contiguous || !may_overlap_itself(root->shape, root->strides),
               AutogradError,
               "{}_: this is a view of a tensor whose elements overlap, so a write to it cannot be "
               "recorded; clone the tensor first",
               op);
}

void rebase(const Tensor& target, Edge edge, int64_t input) {
  TensorImpl& impl = target.impl();
  TensorImpl* root = tracked_root(impl);
  if (root) {
    // Connect the old values directly to the root. as_strided can reach elements that the views
    // before it do not cover, and those elements would lose their gradient if it went through those
    // views.
    if (root->history.requires_grad) edge.node->edges[input] = read_from(*root, impl);
    auto write = Ref<Node>::adopt(new ViewWrite(*root, impl));
    write->edges.push_back(current_edge(*root));
    write->edges.push_back(std::move(edge));
    write->outputs.emplace_back(handle(*root));
    edge = {std::move(write)};
  }
  TensorImpl& rerouted = root ? *root : impl;
  set_edge(rerouted, std::move(edge));
  ++rerouted.history.epoch;
}

}  // namespace retape::detail
