#pragma once

#include <memory_resource>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "program/program.h"
#include "retape/kernels/chain.h"

namespace retape::compiler {

/// A chain, and what a fused step needs to run it.
struct BuiltChain {
  kernels::Chain chain;
  detail::SmallVector<Operand, 3> operands;  ///< one for each of the chain's
  std::string names;                         ///< of its functions, such as "add, relu"
};

/// Collects calls of `map` and `copy` into a Chain. The steps may differ in their dims, as long as
/// one walk can be cut so as to serve them all. The caller decides whether a step may move to where
/// the chain will run.
class ChainBuilder {
 public:
  /// `sizes` has the innermost dim first. Steps may split its dims, but none are merged.
  ChainBuilder(const Program& program, Device device, Shape sizes);

  /// Whether a step is of a kind that chains can hold.
  static bool is_pointwise(const Step& step);

  /// Appends a step, which must outlive the builder. Returns false and changes nothing if the step
  /// is not pointwise, has another device or walk, or shares only a part of some written elements.
  bool add(const Step& step);

  /// Whether `step` must stay after the steps so far, since one writes a buffer that the other
  /// uses.
  bool must_precede(const Step& step) const;

  /// Whether the steps so far write a buffer.
  bool writes(int buffer) const;

  const Shape& sizes() const { return sizes_; }
  std::span<const Step* const> steps() const { return steps_; }

  /// Makes the chain for the place of step `position`. What it writes to a temporary that no later
  /// step uses stays out of memory. The operands are in the order of their first use.
  BuiltChain build(std::span<const Usage> usage, int position) const;

 private:
  /// Some elements of a buffer, in the order of the walk.
  struct Region {
    Operand operand;
    int previous;    ///< the one before it in the same buffer, or -1
    int value = -1;  ///< the latest instruction that writes it
    bool is_loaded = false;
  };

  struct BufferUse {
    int latest = -1;  ///< region
    int count = 0;
    bool is_written = false;
  };

  bool can_hold(const Step& step) const;
  int region_of(const Operand& operand);

  const Program& program_;
  Device device_;
  Shape sizes_;
  std::vector<const Step*> steps_;
  std::vector<Region> regions_;
  std::vector<kernels::Chain::Instruction> instructions_;  ///< whose operands are regions
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<int, BufferUse> buffers_{&memory_};
};

}  // namespace retape::compiler
