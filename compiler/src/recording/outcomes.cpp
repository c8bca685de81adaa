#include "recording/outcomes.h"

#include "program/kernel.h"
#include "retape/autograd/history.h"

namespace retape::compiler {

Tensor tensor_at(const Program& program, const Operand& place, const PortMemory& memory, int port) {
  const Ref<Storage>& storage = memory.storages[port];
  return tensor_over(storage, program.layout_of(place),
                     memory.addresses[port] - storage->data() + place.offset);
}

void make_outcomes(const Trace& trace, const PortMemory& memory,
                   std::span<detail::TensorImpl* const> watched, std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Outcome& outcome = trace.outcomes[i];
    Tensor& tensor = tensors[i];
    if (tensor.defined()) continue;
    switch (outcome.kind) {
      case Outcome::Kind::absent: break;
      case Outcome::Kind::watched: tensor = handle_of(watched[outcome.index]); break;
      case Outcome::Kind::repeated: tensor = tensors[outcome.index]; break;
      case Outcome::Kind::made:
        tensor = tensor_at(trace.program, outcome.place, memory,
                           trace.program.buffer_of(outcome.place).port);
        if (outcome.index >= 0) detail::mark_view(tensor, handle_of(watched[outcome.index]), true);
        tensor.impl().history.untracked = outcome.is_untracked;
    }
  }
}

}  // namespace retape::compiler
