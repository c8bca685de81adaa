#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cast.h"
#include "loops/tables.h"
#include "retape/kernels/scalar_code.h"

// The register interpreter's own instructions, into which kernels::ScalarCode is translated.

namespace retape::cpu_backend::scalars {

/// A value takes as long to pass through memory as to compute. So each operation that is inline
/// also leaves its result in an accumulator, from which the next may take one of its inputs.
enum Source : uint8_t { no_accumulator, a_from_accumulator, b_from_accumulator, source_count };

enum Opcode : uint8_t {
  // These have an opcode for each Source.
  add = 0,
  subtract = add + source_count,
  multiply = subtract + source_count,
  divide = multiply + source_count,
  negate = divide + source_count,

  fetch = negate + source_count,  ///< copies register a
  select,                         ///< register a if the accumulator is not zero, and otherwise b
  from_bool,
  from_other_float,
  less,
  less_or_equal,
  equal,
  not_equal,

  /// All of the above are for float32. For float64 this is added.
  in_double,

  // For these, `a` is a position in the Bytecode's list of that name.
  call = 2 * in_double,
  cast,
  batch,
  stop,
};

/// Registers are named by their offsets in bytes.
struct Instruction {
  uint32_t opcode;
  uint32_t out;
  uint32_t a;
  uint32_t b;
};

/// A call of the loop that the `map` kernel would use. The instruction's `b` is a position in
/// `arguments`, where each lane has its result and then its inputs.
struct Call {
  decltype(MapLoop::run) loop;
  uint8_t lanes;
  uint8_t input_count;
  uint8_t input_size;
  uint8_t result_size;
};

/// Sines or cosines that later instructions will need, computed in one vector. The results follow
/// each other from the instruction's `out`, without gaps.
struct Batch {
  static constexpr int capacity = 16;

  decltype(MapLoop::run) loop;
  bool is_double;
  int count = 0;
  uint32_t inputs[capacity] = {};
};

struct Bytecode {
  std::vector<Instruction> instructions;  ///< the last is `stop`
  std::vector<Call> calls;
  std::vector<uint32_t> arguments;
  std::vector<CastLoop> casts;
  std::vector<Batch> batches;
};

Bytecode translate(const kernels::ScalarCode& code);

}  // namespace retape::cpu_backend::scalars
