#include <algorithm>

#include "node_hooks.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/annex.h"

namespace retape {

using detail::NodeHooks;

NodeHooks& NodeHooks::of(autograd::Node& node) {
  if (!node.hooks) node.hooks = Ref<Shared>::adopt(new NodeHooks);
  return static_cast<NodeHooks&>(*node.hooks);
}

HookHandle NodeHooks::add(Stage stage, uint32_t output, GradHook hook) {
  detail::note_host_effect("adds a hook, or retains a gradient");
  const std::lock_guard lock(mutex_);
  entries_.push_back({++added_, stage, output, std::move(hook)});
  return {Ref<Shared>::share(this), added_};
}

void NodeHooks::remove(uint64_t id) {
  // Destroyed after the lock is released, because its destructor is the program's own code.
  GradHook removed;
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  if (entry == entries_.end()) return;
  removed = entry->hook;
  entries_.erase(entry);
}

bool NodeHooks::empty() {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

void NodeHooks::run(Stage stage, std::span<Tensor> tensors) {
  // A copy, since a hook may add or remove hooks.
  std::unique_lock lock(mutex_);
  const std::vector<Entry> entries = entries_;
  lock.unlock();

  for (const Entry& entry : entries) {
    Tensor& given = tensors[entry.output];
    if (entry.stage != stage || !given.defined()) continue;
    detail::note_host_effect("runs a hook");
    Tensor changed = entry.hook(given);
    if (!changed.defined()) continue;
    RETAPE_CHECK(
        changed.shape() == given.shape() && changed.dtype() == given.dtype() &&
            changed.device() == given.device(),
        AutogradError,
        "register_hook: a hook turned a gradient of {} {} on {} into one of {} {} on {}; it may "
        "change only the values",
        given.dtype(), given.shape(), given.device(), changed.dtype(), changed.shape(),
        changed.device());
    given = std::move(changed);
  }
}

void HookHandle::remove() {
  if (const auto hooks = std::exchange(hooks_, {})) static_cast<NodeHooks&>(*hooks).remove(id_);
}

void detail::check_hook_can_run(const char* op, const Tensor& tensor) {
  if (!is_batched(tensor)) return;
  RETAPE_CHECK(thread_state.transforms.reverse > tensor.impl().storage->annex()->grads_around ||
                   !tensor.impl().storage->annex()->samples.requires_grad(),
               AutogradError,
               "vmap: {} on a batched tensor would miss a backward outside the function; take the "
               "gradient inside with func::grad, or use a custom op",
               op);
}

HookHandle detail::add_grad_hook(const Tensor& tensor, GradHook hook) {
  RETAPE_CHECK(tensor.requires_grad(), AutogradError,
               "register_hook: the tensor does not require grad, so it gets no gradient");
  check_hook_can_run("register_hook", tensor);
  const Edge edge = edge_of(tensor);
  edge.node->check_grad_is_whole("register_hook", edge.output);
  return NodeHooks::of(*edge.node).add(NodeHooks::Stage::change, edge.output, std::move(hook));
}

HookHandle detail::add_leaf_hook(const Tensor& leaf, Callback<void(const Tensor&)> hook) {
  RETAPE_CHECK(
      leaf.requires_grad() && leaf.is_leaf(), AutogradError,
      "register_post_accumulate_grad_hook: only a leaf that requires grad accumulates one");
  return NodeHooks::of(*edge_of(leaf).node)
      .add(NodeHooks::Stage::after_accumulation, 0, [hook = std::move(hook)](const Tensor& self) {
        hook(self);
        return Tensor();
      });
}

autograd::SavedTensorHooks::SavedTensorHooks(Pack pack)
    : pack_(std::move(pack)), outer_(detail::thread_state.saved_tensor_hooks) {
  RETAPE_CHECK(pack_, ValueError, "SavedTensorHooks: there is no function to pack with");
  detail::thread_state.saved_tensor_hooks = this;
}

// A scope on the heap, such as Python's, may be destroyed after the scope that encloses it. So
// ending a scope also ends those inside it, and destroying one of them later does nothing.
autograd::SavedTensorHooks::~SavedTensorHooks() {
  const SavedTensorHooks*& innermost = detail::thread_state.saved_tensor_hooks;
  for (const SavedTensorHooks* open = innermost; open; open = open->outer_) {
    if (open == this) innermost = outer_;
  }
}

}  // namespace retape
