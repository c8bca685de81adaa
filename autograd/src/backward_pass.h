#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "node_index.h"
#include "retape/autograd/node.h"

namespace retape::detail {

/// One walk over the tape, on the calling thread. All its counts and pending gradients are its
/// own, so passes may nest, run side by side, or end in an exception, and leave nothing behind.
class BackwardPass {
 public:
  /// Finds every node behind `roots`, which must outlive the pass. Any targets must exist already.
  /// It does not look behind the nodes of `boundary`, nor run them or their hooks.
  explicit BackwardPass(std::span<const Edge> roots, std::span<const Edge> boundary = {});

  /// Collects the gradients at `targets` instead of filling leaves, and skips all other work.
  void capture_only(std::span<const Edge> targets);

  /// Runs only the nodes that lead to `targets`, and accumulates only into the leaves among them.
  void accumulate_only(std::span<const Edge> targets);

  /// `seeds` pairs with the roots. Returns what was captured, undefined where nothing arrived.
  std::vector<Tensor> run(std::span<const Tensor> seeds, bool retain_graph);

 private:
  struct Task {
    autograd::Node* node;
    int32_t first_slot;
    int32_t first_target = 0;
    int32_t waiting = 0;  ///< edges into this node that have not delivered yet
    bool runs = true;
    bool captured = false;
    bool is_boundary = false;

    bool needs_grad() const { return runs || captured; }
  };

  struct Capture {
    int32_t previous;  ///< of the same task
    uint32_t output;
  };

  int32_t task_for(autograd::Node* node);
  std::span<const int32_t> targets_of(const Task& task) const;
  std::span<Tensor> slots_of(const Task& task);
  void push_ready(int32_t task);
  int32_t pop_ready();
  void run_hooks(const Task& task);
  void execute(const Task& task, bool retain_graph);
  Tensor pending_grad(const Task& task, int views_left);
  void deliver(const autograd::Node* from, const Edge& edge, int32_t task, Tensor&& grad);

  std::span<const Edge> roots_;
  NodeIndex index_;
  SmallVector<Task, 32> tasks_;
  SmallVector<int32_t, 64> targets_;  ///< for each root, then each edge of each task: its task
  SmallVector<bool, 64> wanted_;      ///< for each of those: whether it needs a gradient
  int32_t slot_count_ = 0;
  SmallVector<Tensor, 32> slots_;   ///< for each result of each task: its gradient so far
  SmallVector<int32_t, 16> ready_;  ///< a heap by sequence
  SmallVector<Capture, 4> captures_;
  std::vector<int32_t> last_captures_;  ///< for each task, if anything is captured
};

}  // namespace retape::detail
