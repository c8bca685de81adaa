#pragma once

#include <memory>
#include <string>
#include <vector>

#include "program/kernel.h"
#include "retape/ops/op.h"

namespace retape::compiler {

/// The forward or the backward of a custom op that works on raw memory, which a replay runs as the
/// function did. The step's operands are the inputs that are present, then the results that are.
/// A backward also lists its forward's inputs, to keep them in the arena.
struct OpaqueCall {
  /// What is known of an input or a result.
  struct Slot {
    bool is_present;
    bool requires_grad;  ///< of a backward's result: whether it is wanted

    friend bool operator==(Slot, Slot) = default;
  };

  /// Keeps a copy of the op's struct.
  void keep(const void* op_struct);

  std::string name() const;
  /// Whether the two do the same, as far as can be told.
  bool is_like(const OpaqueCall& other) const;

  const OpInfo* op;
  int forward;  ///< which of the program's opaque forwards this is, or belongs to
  bool is_backward = false;
  bool in_place = false;
  bool records = false;  ///< the grad mode of a forward
  std::vector<Slot> inputs = {};
  std::vector<Slot> results = {};
  std::shared_ptr<void> attributes = {};
};

std::unique_ptr<BoundStep> bind_opaque(const Program& program, const Step& step);

}  // namespace retape::compiler
