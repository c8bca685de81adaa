#pragma once

#include <cstddef>
#include <cstdint>

#include "retape/core/kernel_table.h"
#include "retape/recurrence/cells.h"

namespace retape::kernels {

/// One direction of a recurrent layer, whose cells are in recurrence/cells.h. The tensors are
/// contiguous, not empty, and all float32 or all float64. Width is the gates' count times hidden.
struct Sequence {
  recurrence::Cell cell = {};
  bool reverse = false;
  /// (steps, batch, width). The backward of a plain RNN does not read it, and there it is absent.
  Tensor gates = {};
  /// (steps + 1, batch, hidden): the first state and then each step's, or in reverse each step's
  /// and then the first. A plain RNN has no c.
  Tensor h = {};
  Tensor c = {};
  /// (width, hidden) and (width), which project h. There may be no bias, and with one step neither.
  Tensor weight = {};
  Tensor bias = {};

  int64_t steps() const { return h.shape()[0] - 1; }
  /// The position of the step that the forward takes after `turn` others.
  int64_t time_of(int64_t turn) const { return reverse ? steps() - 1 - turn : turn; }
};

inline void visit_tensors(const Sequence& s, Access access, TensorVisitor visit) {
  visit_each(visit, access, s.gates, s.h, s.c, s.weight, s.bias);
}

/// The buffers of recurrence/cells.h that only a backward has.
struct SequenceGrads {
  Tensor gates = {};     ///< (steps, batch, width)
  Tensor products = {};  ///< the same tensor, except for a GRU
  Tensor output = {};    ///< (steps, batch, hidden)
  Tensor h = {};         ///< (batch, hidden)
  Tensor carried = {};   ///< likewise, and absent for a plain RNN
};

inline void visit_tensors(const SequenceGrads& g, Access access, TensorVisitor visit) {
  visit_each(visit, access, g.gates, g.products, g.output, g.h, g.carried);
}

/// The addresses of the step at one position. Those of absent tensors are null.
inline recurrence::Step step_at(int64_t time, const Sequence& s, const Tensor& products,
                                const SequenceGrads& grads = {}) {
  const auto at = [](const Tensor& x, int64_t index) -> void* {
    if (!x.defined()) return nullptr;
    return static_cast<std::byte*>(x.data_ptr()) +
           index * x.shape()[1] * x.shape().back() * x.element_size();
  };
  const int64_t before = s.reverse ? time + 1 : time;
  const int64_t after = s.reverse ? time : time + 1;
  return {{at(s.gates, time), at(products, 0), at(grads.gates, time), at(grads.products, time),
           at(s.h, before), at(s.h, after), at(s.c, before), at(s.c, after), at(grads.output, time),
           at(grads.h, 0), at(grads.carried, 0)},
          s.h.shape()[1],
          s.h.shape()[2]};
}

/// Takes all steps from the first state. `products` is (batch, width). It comes with the first
/// step's `h @ weight.t() + bias`, and the kernel may put the later steps' there.
RETAPE_KERNEL(recur, void(InOut<Sequence, &Sequence::gates, &Sequence::h, &Sequence::c> sequence,
                          InOut<> products));

/// Goes back through all steps. `grads.h` and `grads.carried` come with what the last step reads.
/// For each other step, `grads.h` is the following step's `grads.products @ weight`.
RETAPE_KERNEL(recur_backward,
              void(InOut<SequenceGrads, &SequenceGrads::gates, &SequenceGrads::products,
                         &SequenceGrads::h, &SequenceGrads::carried>
                       grads,
                   const Sequence& sequence));

}  // namespace retape::kernels
