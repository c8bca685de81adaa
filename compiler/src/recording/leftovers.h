#pragma once

#include <memory>
#include <vector>

#include "recording/outcomes.h"
#include "recording/tracer.h"

namespace retape::compiler {

/// The tensors that a recorded call leaves behind: its results, and the gradients that it changed.
class Leftovers {
 public:
  /// Fills in the trace's outcomes and all that goes with them, or has the tracer refuse.
  Leftovers(detail::CompiledCall& call, Tracer& tracer, Reached& reached, Trace& trace);

  /// False if the function has also kept one of the handles.
  bool are_held_only_as_such() const;

  /// The results that require grad.
  std::vector<Tensor> differentiable() const;

  /// Moves the program into the trace, and gives the caller the tensors that a replay would, so
  /// that their backward too is the compiled one. Returns false if other tensors outlive the call.
  bool replace(const std::shared_ptr<const Trace>& owner);

 private:
  void add_grads();
  Outcome outcome_of(const Tensor& tensor);
  void guard_aliases();
  void allow_reuse();
  PortMemory add_ports();

  detail::CompiledCall& call_;
  Tracer& tracer_;
  Reached& reached_;
  Trace& trace_;
  std::vector<Tensor> tensors_;
  std::unordered_map<const detail::TensorImpl*, int> positions_;
  size_t result_count_ = 0;
};

}  // namespace retape::compiler
