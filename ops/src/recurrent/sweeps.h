#pragma once

#include <cstdint>

#include "retape/ops/recurrence.h"
#include "retape/recurrence/cells.h"

// The two ways through the steps of a recurrence: with its kernels, and in differentiable ops.

namespace retape::detail {

/// One direction of one layer, apart from its tensors.
struct Sweep {
  CellKind kind;
  bool reverse;

  recurrence::Cell cell() const { return static_cast<recurrence::Cell>(kind); }
  /// The position of the step that is taken after `turn` others.
  int64_t time_of(int64_t turn, int64_t steps) const { return reverse ? steps - 1 - turn : turn; }
};

static_assert(static_cast<int>(CellKind::relu) == static_cast<int>(recurrence::Cell::relu) &&
              static_cast<int>(CellKind::gru) == static_cast<int>(recurrence::Cell::gru) &&
              static_cast<int>(CellKind::lstm) == static_cast<int>(recurrence::Cell::lstm));

/// What the fused forward leaves for its backward, as kernels::Sequence describes it. It is float32
/// for 16-bit operands. A tensor that the cell does not need has no elements.
struct Trace {
  Tensor gates;
  Tensor h;
  Tensor c;
  Tensor unprojected;  ///< the cell's own h, if there is a weight_hr
};

/// What going back through the steps finds. Each operand's gradient is one product or sum of these.
/// All but the last have the steps first.
struct StepGrads {
  Tensor gates = {};     ///< of the input's projection
  Tensor products = {};  ///< of the old h's projection
  Tensor old_h = {};
  Tensor h = {};            ///< the gradient of each new h, if there is a weight_hr
  Tensor unprojected = {};  ///< and what that weight has multiplied
  Tensor carried = {};      ///< of the first c, or of a GRU's first h beside its projection
};

/// `results` gets tensors that share nothing with the trace, so that a caller may write to them.
Trace fused_forward(Sweep sweep, const CellOperands& x, CellResults& results);

/// `grads` are those of the results, and have the trace's dtype.
StepGrads fused_backward(Sweep sweep, const Trace& trace, const Tensor& weight_hh,
                         const Tensor& weight_hr, const CellResults& grads);

CellResults composed_forward(Sweep sweep, const CellOperands& x);

/// It takes the forward steps again, since the gates need a history.
StepGrads composed_backward(Sweep sweep, const CellOperands& x, const CellResults& grads);

}  // namespace retape::detail
