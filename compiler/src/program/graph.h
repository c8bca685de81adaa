#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "program/graph_plan.h"
#include "retape/core/cuda.h"
#include "retape/core/generator.h"

namespace retape::compiler {

/// A program's CUDA graph, for one thread at a time.
///
/// A port that has moved lately is staged: the graph works on a buffer of its own, which one launch
/// fills before it and one empties after it. If anything else changes, such as the arena or the
/// stream, the graph is captured again once that has settled.
class ProgramGraph {
 public:
  using Addresses = std::span<std::byte* const>;
  using Generators = std::span<Generator* const>;
  /// Launches the program's steps one by one, for these bases and generators.
  using LaunchSteps = FunctionRef<void(Addresses, Generators)>;

  /// The plan must outlive this.
  explicit ProgramGraph(const GraphPlan& plan);

  /// Queues the program's work and returns true, or else does nothing. `bases` start with the
  /// ports, and `arena` is among them unless it is null.
  bool replay(Addresses bases, const std::byte* arena, Generators generators, LaunchSteps launch);

 private:
  /// What a graph is right for: a word for each port, then the arena and the stream.
  using Key = std::vector<uintptr_t>;

  struct History {
    const std::byte* address = nullptr;
    int64_t staged_until = 0;  ///< a number of calls
    bool is_staged = false;
  };

  /// The graph draws from one of these, since the caller's generator may not outlive the call.
  struct Draws {
    Generator stand_in;
    uint64_t blocks = 0;
  };

  struct Captured {
    Key key;
    Ref<Storage> staging;
    std::vector<std::byte*> bases;  ///< with those of the staged ports in `staging`
    std::vector<Draws> draws;
    std::optional<cuda::Graph> graph;
  };

  void observe(Addresses bases, const std::byte* arena);
  bool may_capture() const;
  std::unique_ptr<Captured> capture(Addresses bases, size_t generators, LaunchSteps launch) const;
  bool draws_twice_from_one(Generators generators) const;
  void copy_staged(Addresses bases, bool inwards);

  const GraphPlan& plan_;
  std::vector<History> history_;
  Key key_;
  Key previous_key_;
  int64_t calls_ = 0;
  int64_t captures_paid_at_ = 0;  ///< the call by which all captures so far will have paid off
  int failures_ = 0;              ///< of captures, in a row
  std::unique_ptr<Captured> captured_;
  std::vector<kernels::BlockCopy> copies_;
};

}  // namespace retape::compiler
