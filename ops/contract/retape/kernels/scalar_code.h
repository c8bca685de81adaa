#pragma once

#include <cstdint>
#include <vector>

#include "retape/kernels/pointwise.h"

namespace retape::kernels {

/// Calls of `map` and `copy` on a few elements each, as code for a machine whose registers hold one
/// real number each. It sets the constants, loads, runs the instructions in order, and stores.
/// Operand 0 is the register file, which starts with garbage.
struct ScalarCode {
  static constexpr int register_bytes = 8;
  /// The file has this many registers beyond `registers`, for the backend's own use.
  static constexpr int spare_registers = 72;
  static constexpr int max_inputs = 5;
  static constexpr int max_lanes = 4;
  /// The function of an instruction that only casts its one input, as the `copy` kernel does.
  static constexpr int cast = -1;

  struct Constant {
    int reg;
    uint64_t bits;  ///< as the register's bytes hold them
  };

  /// An element in memory, and the register that it moves to or from.
  struct Transfer {
    int reg;
    int operand;
    int64_t offset;  ///< in bytes
    DType dtype;
  };

  /// Its result may take the register of one of its inputs.
  struct Instruction {
    PointwisePart part;
    DType dtype;   ///< of the inputs, which for a function is bool or a `compute_dtype`
    DType result;  ///< for a function, `dtype` or bool
    /// This instruction and the next `lanes - 1` come from one call, and do not read each other's
    /// results. A vector loop may round an element differently beside others.
    uint8_t lanes;
    uint8_t input_count;
    int reg;
    int inputs[max_inputs];
  };

  int registers = 0;
  std::vector<Constant> constants;
  std::vector<Transfer> loads;
  std::vector<Instruction> instructions;
  std::vector<Transfer> stores;
};

}  // namespace retape::kernels
