#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "program/executable.h"
#include "recording/outcomes.h"
#include "retape/core/fork.h"

namespace retape::compiler {

/// The sweeps of a trace, each compiled when it is first needed, for the gradients that are wanted.
class BackwardPrograms {
 public:
  struct Compiled {
    std::shared_ptr<const Executable> executable;
    /// The buffer of each port: the saved ones, the seeds and then the gradients.
    std::vector<int> buffers;
    std::vector<int> grad_ports;  ///< for each input, or -1
  };

  std::shared_ptr<const Compiled> find(const Trace& trace, size_t sweep,
                                       std::span<const bool> wanted);
  std::vector<std::shared_ptr<const Executable>> executables();

  Pool<Workspace> workspaces;

 private:
  detail::ObjectMutex mutex_;
  std::map<std::pair<size_t, std::vector<bool>>, std::shared_ptr<const Compiled>> programs_;
};

/// Makes the call one node on the tape, as the grad_fn of the outcomes that require grad.
void attach_node(const std::shared_ptr<const Trace>& trace, const PortMemory& memory,
                 std::span<detail::TensorImpl* const> watched, std::span<const Tensor> outcomes);

}  // namespace retape::compiler
