#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// The op behind nn's recurrent layers and cells.

namespace retape::detail {

enum class CellKind : uint8_t { tanh, relu, gru, lstm };

/// "RNN", "GRU" or "LSTM".
RETAPE_API const char* layer_name(CellKind kind);

/// How many gates are stacked in the weights.
RETAPE_API int64_t gates_of(CellKind kind);

/// The tensors of one direction of one layer. The last five are those of nn::RecurrentWeights.
struct CellOperands {
  Tensor input;  ///< (steps, batch, features)
  Tensor h;      ///< (batch, size)
  Tensor c;      ///< likewise for an LSTM, and otherwise undefined
  Tensor weight_ih;
  Tensor weight_hh;
  Tensor bias_ih = {};
  Tensor bias_hh = {};
  Tensor weight_hr = {};
};

struct CellResults {
  Tensor output;  ///< each step's h
  Tensor h;       ///< the state after the step that is taken last
  Tensor c;
};

/// Takes a cell through all steps of the input, with `reverse` from the last to the first.
RETAPE_API CellResults run_cell(CellKind kind, const CellOperands& operands, bool reverse = false);

}  // namespace retape::detail
