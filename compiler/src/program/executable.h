#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "passes/arena.h"
#include "program/graph.h"
#include "program/kernel.h"
#include "program/pool.h"
#include "program/workspace.h"
#include "retape/compiler/report.h"

namespace retape::compiler {

/// A program that has been improved and given its memory. Several threads may run it at once.
class Executable {
 public:
  /// What one run is given.
  struct Call {
    std::span<std::byte* const> ports;  ///< the addresses of the inputs and outputs
    std::span<Generator* const> generators;
    Workspace& workspace;
    int reached = -1;  ///< if the run ends early: the origin of the step at which it did
  };

  explicit Executable(Program recorded);

  /// Returns false if a kernel that may fail has failed. It allocates before it runs any step.
  bool run(Call& call) const;

  /// The listing keeps `self` alive.
  static CompiledProgram report(const std::shared_ptr<const Executable>& self);

 private:
  /// An operand's address is one of a frame's bases, and an offset.
  struct Place {
    int64_t base;
    int64_t offset;
  };

  /// What belongs to one thread.
  struct Frame {
    std::vector<std::byte*> bases;  ///< the ports, then the arenas, then the constants
    std::vector<std::byte*> addresses;
    std::vector<std::unique_ptr<BoundStep>> steps;  ///< null for fused ones
    std::unique_ptr<ProgramGraph> graph;            ///< null if the program can have none
  };

  Frame new_frame() const;
  bool run_steps(Frame& frame, std::byte* const* bases, Call& call) const;
  /// Returns false if it has done nothing, and the steps must run.
  bool run_graph(Frame& frame, Call& call) const;
  std::string listing() const;

  int64_t recorded_kernels_;
  Program program_;
  ArenaPlan arenas_;
  GraphPlan graph_plan_;
  int64_t port_count_ = 0;
  std::vector<std::byte*> constants_;
  std::vector<Place> places_;  ///< of each operand of each step
  mutable Pool<Frame> frames_;
  mutable std::atomic<int64_t> runs_ = 0;
  mutable std::atomic<int64_t> graph_runs_ = 0;
};

}  // namespace retape::compiler
