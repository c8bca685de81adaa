#pragma once

#include <vector>

#include "retape/kernels/pointwise.h"

namespace retape::kernels {

/// Calls of `map` and `copy` over one shape. For each element the instructions run in order, and
/// values pass between them without a trip through memory. An operand that is stored to is not
/// loaded by a later instruction, and overlaps no other operand.
struct Chain {
  /// The function of an instruction that only casts its one input, as the `copy` kernel does.
  static constexpr int copy = -1;

  /// Elements in memory, which may be loaded and then stored.
  struct Operand {
    DType dtype;
    bool on_host;     ///< as in a Plan
    Strides strides;  ///< in bytes, one for each of `sizes`
    /// If it is one element that never changes: where that lies while the chain is being prepared.
    const std::byte* constant = nullptr;
  };

  struct Instruction {
    PointwisePart part;
    DType dtype;   ///< as `map` takes it
    DType result;  ///< what the value is rounded to, whether it is stored or not
    /// Each is the position of an earlier instruction, or `~i` to load operand i.
    detail::SmallVector<int, 5> inputs;
    int stores_to = -1;  ///< an operand whose dtype is `result`, if the value is kept
  };

  Device device;
  Shape sizes;  ///< the innermost first
  std::vector<Operand> operands;
  std::vector<Instruction> instructions;
};

}  // namespace retape::kernels
