#include "backward_pass.h"

#include <algorithm>
#include <utility>

#include "node_hooks.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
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
[[gnu::noinline]] Tensor reduce_to_input_type(Tensor grad, const TensorType& type,
                                              std::string_view op) {
  const Shape shape = type.shape();
  if (grad.shape() != shape) {
    RETAPE_CHECK(broadcasts_to(shape, grad.shape()), AutogradError,
                 "{}: its backward gave a gradient of shape {} for an input of shape {}", op,
                 grad.shape(), shape);
    grad = grad.sum_to_size(shape);
  }
  if (grad.device() != type.device()) {
    RETAPE_CHECK(shape.empty(), AutogradError,
                 "{}: its backward gave a gradient on {} for an input on {}", op, grad.device(),
                 type.device());
    grad = grad.to(type.device());
  }
  return grad.to(type.dtype());
}

bool is_reusable(const Tensor& grad) {
  return is_unshared(grad) && (grad.is_contiguous() || is_dense(grad));
}

[[gnu::noinline]] void accumulate(Tensor& sum, Tensor grad) {
  if (!is_grad_enabled()) {
    if (is_reusable(sum)) return add_to_unshared(sum, grad);
    std::swap(sum, grad);
    if (is_reusable(sum)) return add_to_unshared(sum, grad);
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

[[gnu::flatten]] BackwardPass::BackwardPass(std::span<const Edge> roots,
                                            std::span<const Edge> boundary)
    : roots_(roots) {
  for (const Edge& edge : boundary) {
    // The edge's own reference keeps its node in the index.
    int32_t& task = index_[edge.node.get()];
    if (task != absent) continue;
    task = static_cast<int32_t>(tasks_.size());
    tasks_.emplace_back(Task{
        .node = edge.node.get(), .first_slot = slot_count_, .runs = false, .is_boundary = true});
    slot_count_ += static_cast<int32_t>(edge.node->outputs.size());
  }
  const int64_t first_inside = tasks_.size();
  for (const Edge& root : roots) targets_.push_back(task_for(root.node.get()));
  // The list grows as it is read, which makes this a breadth-first search.
  for (int64_t t = first_inside; t < tasks_.size(); ++t) {
    tasks_[t].first_target = static_cast<int32_t>(targets_.size());
    for (const Edge& edge : tasks_[t].node->edges) {
      targets_.push_back(edge.node ? task_for(edge.node.get()) : absent);
    }
  }
}

int32_t BackwardPass::task_for(Node* node) {
  // A node is in the index only while it has references that may be edges yet to be found. Most
  // have one and never enter, and the rest soon leave, so the index stays small on a long tape.
  const uint32_t references = node->use_count();
  int32_t unindexed = absent;
  int32_t& known = references == 1 ? unindexed : index_[node];
  if (known == absent) {
    known = static_cast<int32_t>(tasks_.size());
    tasks_.emplace_back(Task{.node = node, .first_slot = slot_count_});
    slot_count_ += static_cast<int32_t>(node->outputs.size());
  }
  const int32_t task = known;
  if (std::cmp_equal(++tasks_[task].waiting, references) && references > 1) index_.erase(node);
  return task;
}

std::span<const int32_t> BackwardPass::targets_of(const Task& task) const {
  if (task.is_boundary) return {};
  return {targets_.data() + task.first_target, static_cast<size_t>(task.node->edges.size())};
}

std::span<Tensor> BackwardPass::slots_of(const Task& task) {
  return {slots_.data() + task.first_slot, static_cast<size_t>(task.node->outputs.size())};
}

void BackwardPass::capture_only(std::span<const Edge> targets) {
  last_captures_.assign(tasks_.size(), absent);
  for (const Edge& target : targets) {
    // The target's own reference has kept its node in the index.
    const int32_t task = index_[target.node.get()];
    captures_.push_back({absent, target.output});
    if (task == absent) continue;
    tasks_[task].captured = true;
    captures_.back().previous = std::exchange(last_captures_[task], captures_.size() - 1);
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
  std::ranges::fill(last_captures_, absent);
  for (Task& task : tasks_) {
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
  slots_.resize(slot_count_);
  wanted_.resize(targets_.size());
  std::ranges::transform(targets_, wanted_.begin(), [&](int32_t target) {
    return target != absent && tasks_[target].needs_grad();
  });
  for (size_t i = 0; i < roots_.size(); ++i) {
    deliver(roots_[i].node.get(), roots_[i], targets_[static_cast<int64_t>(i)], Tensor(seeds[i]));
  }
  std::vector<Tensor> captured(captures_.size());
  while (!ready_.empty()) {
    const int32_t next = pop_ready();
    const Task& task = tasks_[next];
    if (task.node->hooks && task.needs_grad() && !task.is_boundary) [[unlikely]] {
      run_hooks(task);
    }
    for (int32_t i = task.captured ? last_captures_[next] : absent; i != absent;
         i = captures_[i].previous) {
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

[[gnu::flatten]] void BackwardPass::execute(const Task& task, bool retain_graph) {
  Node& node = *task.node;
  const std::span<const int32_t> targets = targets_of(task);
  const std::span<Tensor> slots = slots_of(task);
  const std::span<const bool> wanted(wanted_.data() + task.first_target, targets.size());

  const bool reached = std::ranges::any_of(slots, &Tensor::defined);
  const auto pending = [&] { return pending_grad(task, max_view_depth); };
  TensorList grads = reached ? node.backward(slots, wanted, pending) : TensorList();
  RETAPE_CHECK(!reached || grads.size() == node.edges.size(), AutogradError,
               "{}: its backward gave {} gradients for {} inputs", node.name(), grads.size(),
               node.edges.size());
  for (Tensor& slot : slots) slot = Tensor();
  if (!retain_graph) node.release_saved();

  if (!reached) grads.resize(node.edges.size());
  for (int64_t i = 0; i < grads.size(); ++i) {
    if (wanted[i]) deliver(&node, node.edges[i], targets[i], std::move(grads[i]));
  }
}

// Returns the gradient so far of the task's first input, for the task to add to in place. In
// `x[0][i]` that input is the view `x[0]`, which has no gradient yet. Unless a hook or a capture
// would observe the view's gradient, the same view of x's gradient is returned, which saves
// allocating a row of zeros.
[[gnu::noinline]] Tensor BackwardPass::pending_grad(const Task& task, int views_left) {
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

void BackwardPass::deliver(const Node* from, const Edge& edge, int32_t task, Tensor&& grad) {
  if (grad.defined()) {
    const TensorType& type = edge.node->outputs[edge.output];
    if (!type.describes(grad)) grad = reduce_to_input_type(std::move(grad), type, from->name());
    Tensor& sum = slots_[tasks_[task].first_slot + edge.output];
    if (sum.defined()) {
      accumulate(sum, std::move(grad));
    } else {
      std::swap(sum, grad);
    }
  }
  if (--tasks_[task].waiting == 0) push_ready(task);
}

}  // namespace retape::detail
