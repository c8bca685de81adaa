#include "backward_pass.h"

#include <algorithm>

#include "node_hooks.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/tape.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

constinit thread_local int64_t passes_of_thread = 0;

using autograd::Node;

constexpr int32_t absent = NodeIndex::absent;

// Limits how many views pending_grad looks through. Without a limit, the backward of `x = x[1:]` in
// a loop would walk the whole chain of earlier views at every step.
constexpr int max_view_depth = 8;

// The one place where gradients are summed over broadcast dims and cast back.
Tensor reduce_to_input_type(Tensor grad, const TensorType& type, std::string_view op) {
  if (grad.shape() != type.shape) {
    RETAPE_CHECK(broadcasts_to(type.shape, grad.shape()), AutogradError,
                 "{}: its backward gave a gradient of shape {} for an input of shape {}", op,
                 grad.shape(), type.shape);
    grad = grad.sum_to_size(type.shape);
  }
  if (grad.device() != type.device) {
    RETAPE_CHECK(type.shape.empty(), AutogradError,
                 "{}: its backward gave a gradient on {} for an input on {}", op, grad.device(),
                 type.device);
    grad = grad.to(type.device);
  }
  return grad.to(type.dtype);
}

bool is_reusable(const Tensor& grad) { return is_unshared(grad) && is_dense(grad); }

void accumulate(Tensor& sum, Tensor grad) {
  if (!sum.defined()) {
    sum = std::move(grad);
    return;
  }
  if (!is_grad_enabled()) {
    if (!is_reusable(sum)) std::swap(sum, grad);
    if (is_reusable(sum)) {
      sum.add_(grad);
      return;
    }
  }
  sum = sum.add(grad);
}

}  // namespace

int64_t passes_begun() { return passes_of_thread; }

void make_writable(Tensor& grad) {
  const History& history = grad.impl().history;
  const bool refuses_recorded_write = history.root || history.untracked || history.owns_node;
  if (!is_reusable(grad) || (is_grad_enabled() && refuses_recorded_write)) grad = grad.clone();
}

BackwardPass::BackwardPass(std::span<const Edge> roots) : roots_(roots) {
  for (const Edge& root : roots) targets_.push_back(task_for(root.node.get()));
  // The list grows as it is read, which makes this a breadth-first search.
  for (int64_t t = 0; t < tasks_.size(); ++t) {  // NOLINT(modernize-loop-convert)
    tasks_[t].first_target = static_cast<int32_t>(targets_.size());
    for (const Edge& edge : tasks_[t].node->edges) {
      targets_.push_back(edge.node ? task_for(edge.node.get()) : absent);
    }
  }
}

int32_t BackwardPass::task_for(Node* node) {
  // A node with a single reference can be reached only once, so it needs no entry in the index.
  // That holds for most nodes of a tape.
  int32_t unindexed = absent;
  int32_t& task = node->use_count() == 1 ? unindexed : index_[node];
  if (task == absent) {
    task = static_cast<int32_t>(tasks_.size());
    tasks_.push_back({.node = node, .first_slot = static_cast<int32_t>(slots_.size())});
    slots_.resize(slots_.size() + node->outputs.size());
  }
  ++tasks_[task].waiting;
  return task;
}

std::span<const int32_t> BackwardPass::targets_of(const Task& task) const {
  return {targets_.data() + task.first_target, static_cast<size_t>(task.node->edges.size())};
}

std::span<Tensor> BackwardPass::slots_of(const Task& task) {
  return {slots_.data() + task.first_slot, static_cast<size_t>(task.node->outputs.size())};
}

void BackwardPass::capture_only(std::span<const Edge> targets) {
  for (const Edge& target : targets) {
    const int32_t task = index_[target.node.get()];
    captures_.push_back({absent, target.output});
    if (task == absent) continue;
    tasks_[task].captured = true;
    captures_.back().previous = std::exchange(tasks_[task].last_capture, captures_.size() - 1);
  }

  // Sort the nodes so that consumers come before producers, then go through them in reverse. A node
  // must run if one of the nodes that it sends gradients to needs them.
  std::vector<int32_t> order;
  std::vector<int32_t> arrived(tasks_.size());
  const auto arrive = [&](int32_t task) {
    if (task != absent && ++arrived[task] == tasks_[task].waiting) order.push_back(task);
  };
  std::for_each_n(targets_.begin(), roots_.size(), arrive);
  for (size_t i = 0; i < order.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    std::ranges::for_each(targets_of(tasks_[order[i]]), arrive);
  }
  std::for_each(order.rbegin(), order.rend(), [&](int32_t task) {
    tasks_[task].runs = std::ranges::any_of(targets_of(tasks_[task]), [&](int32_t target) {
      return target != absent && tasks_[target].needs_grad();
    });
  });
}

void BackwardPass::accumulate_only(std::span<const Edge> targets) {
  capture_only(targets);
  captures_.clear();
  for (Task& task : tasks_) {
    task.last_capture = absent;
    if (task.captured && task.node->is_accumulator()) task.runs = true;
  }
}

void BackwardPass::push_ready(int32_t task) {
  ready_.push_back(task);
  std::ranges::push_heap(ready_, {}, [this](int32_t t) { return tasks_[t].node->sequence; });
}

int32_t BackwardPass::pop_ready() {
  std::ranges::pop_heap(ready_, {}, [this](int32_t t) { return tasks_[t].node->sequence; });
  const int32_t task = ready_.back();
  ready_.pop_back();
  return task;
}

std::vector<Tensor> BackwardPass::run(std::span<const Tensor> seeds, bool retain_graph) {
  ++passes_of_thread;
  for (size_t i = 0; i < roots_.size(); ++i) {
    deliver(roots_[i].node.get(), roots_[i], targets_[static_cast<int64_t>(i)], seeds[i]);
  }
  std::vector<Tensor> captured(captures_.size());
  while (!ready_.empty()) {
    const Task& task = tasks_[pop_ready()];
    if (task.node->hooks && task.needs_grad()) [[unlikely]] {
      run_hooks(task);
    }
    for (int32_t i = task.last_capture; i != absent; i = captures_[i].previous) {
      captured[i] = slots_of(task)[captures_[i].output];
    }
    if (task.runs) execute(task, retain_graph);
  }
  return captured;
}

void BackwardPass::run_hooks(const Task& task) {
  NodeHooks& hooks = NodeHooks::of(*task.node);
  hooks.run(NodeHooks::Stage::change, slots_of(task));
  hooks.run(NodeHooks::Stage::retain, slots_of(task));
}

void BackwardPass::execute(const Task& task, bool retain_graph) {
  Node& node = *task.node;
  const std::span<const int32_t> targets = targets_of(task);
  const std::span<Tensor> slots = slots_of(task);
  SmallVector<bool, 8> wanted;
  for (const int32_t target : targets) {
    wanted.push_back(target != absent && tasks_[target].needs_grad());
  }

  const bool reached = std::ranges::any_of(slots, &Tensor::defined);
  const auto pending = [&] { return pending_grad(task, max_view_depth); };
  TensorList grads = reached ? node.backward(slots, wanted, pending) : TensorList();
  RETAPE_CHECK(!reached || grads.size() == node.edges.size(), AutogradError,
               "{}: its backward gave {} gradients for {} inputs", node.name(), grads.size(),
               node.edges.size());
  for (Tensor& slot : slots) slot = Tensor();
  if (!retain_graph) node.release_saved();

  for (int64_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    deliver(&node, node.edges[i], targets[i], reached ? std::move(grads[i]) : Tensor());
  }
}

// Returns the gradient so far of the task's first input, for the task to add to in place. In
// `x[0][i]` that input is the view `x[0]`, which has no gradient yet. Unless a hook or a capture
// would observe the view's gradient, the same view of x's gradient is returned, which saves
// allocating a row of zeros.
Tensor BackwardPass::pending_grad(const Task& task, int views_left) {
  const int32_t target = targets_of(task)[0];
  if (target == absent || !tasks_[target].needs_grad()) return {};
  const Task& input = tasks_[target];
  if (Tensor& sum = slots_of(input)[task.node->edges[0].output]; sum.defined()) {
    make_writable(sum);
    return sum;
  }
  if (views_left == 0 || !input.node->is_view() || input.node->hooks || input.captured) return {};
  const Tensor whole = pending_grad(input, views_left - 1);
  return whole.defined() ? input.node->view_of(whole) : Tensor();
}

void BackwardPass::deliver(const Node* from, const Edge& edge, int32_t task, Tensor grad) {
  if (grad.defined()) {
    const TensorType& type = edge.node->outputs[edge.output];
    if (grad.shape() != type.shape || grad.dtype() != type.dtype || grad.device() != type.device) {
      grad = reduce_to_input_type(std::move(grad), type, from->name());
    }
    accumulate(slots_[tasks_[task].first_slot + edge.output], std::move(grad));
  }
  if (--tasks_[task].waiting == 0) push_ready(task);
}

}  // namespace retape::detail
