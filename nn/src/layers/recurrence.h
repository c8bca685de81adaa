#pragma once

#include <cstdint>

#include "retape/nn/recurrent.h"

namespace retape::detail {

inline const char* name_of(CellKind kind) {
  return kind == CellKind::lstm ? "LSTM" : kind == CellKind::gru ? "GRU" : "RNN";
}

inline int64_t gates_of(CellKind kind) {
  return kind == CellKind::lstm ? 4 : kind == CellKind::gru ? 3 : 1;
}

}  // namespace retape::detail
