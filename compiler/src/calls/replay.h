#pragma once

#include <memory>
#include <vector>

#include "program/executable.h"
#include "recording/outcomes.h"
#include "retape/core/fork.h"
#include "watching/snapshot.h"

namespace retape::compiler {

/// Does what a recorded call did, to the tensors of another. One thread uses it at a time, and it
/// keeps its memory from call to call.
class Replayer {
 public:
  /// Returns false, with no element changed, if the call must run eagerly after all.
  bool replay(const std::shared_ptr<const Trace>& trace, const Executable& executable,
              const Snapshot& now, detail::CompiledCall& call);

  Workspace workspace;

 private:
  using Watched = std::span<detail::TensorImpl* const>;

  bool lock_sums(const Trace& trace, const Snapshot& now);
  void unlock_sums() noexcept;
  void reuse_grads(const Trace& trace, Watched watched);
  void place_ports(const Trace& trace, Watched watched);
  void set_grads(const Trace& trace, Watched watched, int reached);

  PortMemory memory_;
  std::vector<Tensor> outcomes_;
  std::vector<detail::ObjectMutex*> locks_;
};

}  // namespace retape::compiler
