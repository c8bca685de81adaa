#pragma once

#include <vector>

#include "program/program.h"

namespace retape::compiler {

/// What it takes to replay a program as one CUDA graph, in which every address is fixed.
struct GraphPlan {
  /// Of a card's allocations. No library looks further.
  static constexpr int64_t alignment = 256;

  /// An input or an output that some step uses.
  struct Port {
    int number;
    int64_t begin;  ///< these two bound the bytes that the steps touch, from the port's address
    int64_t end;
    bool is_input;
    bool is_written = false;
    /// Whether the steps can work on a copy of those bytes instead.
    bool can_be_staged = true;
    /// The low bits of the address that a copy must keep. They align its elements, and libraries
    /// choose their algorithm, and so their rounding, by them.
    uintptr_t kept_bits = 0;

    int64_t bytes() const { return end - begin; }
  };

  /// Why there can be no graph, or null. It follows the word "it".
  const char* obstacle = nullptr;
  Device card = {};  ///< or the CPU, if no step runs on one
  std::vector<Port> ports = {};
  /// Beyond this, copies would cost more than the launches that a graph saves.
  int64_t most_staged_bytes = 0;
};

GraphPlan plan_graph(const Program& program);

}  // namespace retape::compiler
