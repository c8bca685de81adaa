#pragma once

#include <span>
#include <vector>

#include "recording/trace.h"

namespace retape::compiler {

/// Where the ports lie in one call.
struct PortMemory {
  void clear() {
    addresses.clear();
    storages.clear();
  }

  std::vector<std::byte*> addresses;
  std::vector<Ref<Storage>> storages;  ///< may be null for an input that nothing keeps or shows
};

/// A tensor at an operand's place in a port.
Tensor tensor_at(const Program& program, const Operand& place, const PortMemory& memory, int port);

/// Makes those of the trace's outcomes that `tensors` does not have yet.
void make_outcomes(const Trace& trace, const PortMemory& memory,
                   std::span<detail::TensorImpl* const> watched, std::vector<Tensor>& tensors);

/// Another handle to a watched tensor.
inline Tensor handle_of(detail::TensorImpl* tensor) {
  return Tensor(Ref<detail::TensorImpl>::share(tensor));
}

}  // namespace retape::compiler
