#pragma once

#include <cstdint>

#include "retape/kernels/chain.h"

namespace retape::kernels {

/// A call of `gemm`, and the work that is joined to it. The operands are `a`, `b`, the bias or the
/// addend if there is one, and then the result or else the epilogue's operands.
struct Product {
  /// In elements.
  struct Strides {
    int64_t row;
    int64_t column;
    int64_t stack;
  };

  /// Runs on the result, which is one of its operands and is walked in row-major order. It writes
  /// neither `a` nor `b` nor the bias.
  struct Epilogue {
    const Chain* chain = nullptr;
    int result = 0;  ///< which of the chain's operands it is
    /// If not, nothing else needs the result, and it is left out of the operands.
    bool keeps_result = true;
  };

  Device device;
  DType dtype;
  int64_t count;  ///< of matrices in the stack
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Strides a;
  Strides b;
  bool has_bias = false;  ///< which is contiguous
  /// Only without a bias. It is added to the rounded product, is laid out as the result, and may be
  /// the result.
  bool has_addend = false;
  /// If so, the operand is the block that Fuser::packing has filled, and `b` has the old strides.
  bool b_is_packed = false;
  Epilogue epilogue = {};
};

}  // namespace retape::kernels
