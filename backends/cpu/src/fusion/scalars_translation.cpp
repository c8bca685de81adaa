// Chooses the interpreter's instructions. Only what IEEE 754 fixes to the bit is inline, and all
// else calls the loop that the `map` kernel would.

#include <span>

#include "fusion/scalars.h"
#include "isa.h"

namespace retape::cpu_backend::scalars {
namespace {

using kernels::ScalarCode;

constexpr uint32_t no_register = UINT32_MAX;

template <class F>
constexpr int number_of = pointwise::All::index_of<F>();

/// One number for a part of a function, to switch on.
constexpr int key_of(int function, int part) {
  return function * (1 + pointwise::max_derivatives) + part;
}

template <class F, int Part = 0>
constexpr int key = key_of(number_of<F>, Part);

uint32_t offset_of(int reg) { return static_cast<uint32_t>(reg) * ScalarCode::register_bytes; }

class Translator {
 public:
  explicit Translator(const ScalarCode& code)
      : spare_(code.registers), last_writes_(code.registers, -1) {
    made.instructions.reserve(code.instructions.size() * 9 / 8 + 1);
    for (size_t i = 0; i < code.instructions.size();) {
      const ScalarCode::Instruction& first = code.instructions[i];
      const auto lanes =
          std::span(&first, add_inline(first) || add_cast(first) ? 1 : add_call(&first));
      for (const auto& each : lanes) last_writes_[each.reg] = position() - 1;
      i += lanes.size();
    }
    made.instructions.push_back({stop, 0, 0, 0});
  }

  Bytecode made;

 private:
  /// The batch that more inputs may still join.
  struct OpenBatch {
    int number = -1;
    int64_t position = 0;
  };

  int64_t position() const { return std::ssize(made.instructions); }

  bool add_inline(const ScalarCode::Instruction& each) {
    using namespace pointwise;  // NOLINT(google-build-using-namespace)
    const bool is_cast = each.part.function == ScalarCode::cast;
    const DType dtype = is_cast ? each.result : each.dtype;
    if (dtype != float32 && dtype != float64) return false;
    is_double_ = dtype == float64;
    const uint32_t out = offset_of(each.reg);
    const uint32_t a = offset_of(each.inputs[0]);
    const uint32_t b = offset_of(each.inputs[1]);
    if (is_cast) {
      if (each.dtype != bool_ && each.dtype != float32 && each.dtype != float64) return false;
      emit(each.dtype == bool_ ? from_bool : from_other_float, out, a, a);
      return true;
    }
    // The first spare register holds zero.
    const uint32_t zero = offset_of(spare_);
    switch (key_of(each.part.function, each.part.part)) {
      case key<Add>: arithmetic(add, out, a, b); break;
      case key<Sub>: arithmetic(subtract, out, a, b); break;
      case key<Mul>:
      case key<Mul, 1>:
      case key<Mul, 2>: arithmetic(multiply, out, a, b); break;
      case key<Square>: arithmetic(multiply, out, a, a); break;
      case key<Div>:
      case key<Div, 1>: arithmetic(divide, out, a, b); break;
      case key<Neg>: arithmetic(negate, out, a, a); break;
      case key<Lt>: compare(less, out, a, b); break;
      case key<Le>: compare(less_or_equal, out, a, b); break;
      case key<Gt>: compare(less, out, b, a); break;
      case key<Ge>: compare(less_or_equal, out, b, a); break;
      case key<Eq>: compare(equal, out, a, b); break;
      case key<Ne>: compare(not_equal, out, a, b); break;
      case key<Where>: choose(out, offset_of(each.inputs[2]), a, b); break;
      case key<Where, 1>: choose(out, b, a, zero); break;
      case key<Where, 2>: choose(out, b, zero, a); break;
      case key<Sin, 1>:
      case key<Cos, 1>: return add_slope(each);
      default: return false;
    }
    return true;
  }

  void emit(int opcode, uint32_t out, uint32_t a, uint32_t b) {
    if (is_double_) opcode += in_double;
    made.instructions.push_back({static_cast<uint32_t>(opcode), out, a, b});
    accumulated_ = out;
  }

  void arithmetic(int opcode, uint32_t out, uint32_t a, uint32_t b) {
    const int source = a == accumulated_   ? a_from_accumulator
                       : b == accumulated_ ? b_from_accumulator
                                           : no_accumulator;
    emit(opcode + source, out, a, b);
  }

  void compare(Opcode opcode, uint32_t out, uint32_t a, uint32_t b) {
    emit(opcode, out, a, b);
    accumulated_ = no_register;
  }

  void choose(uint32_t out, uint32_t condition, uint32_t a, uint32_t b) {
    if (condition != accumulated_) emit(fetch, condition, condition, condition);
    emit(select, out, a, b);
  }

  /// The gradient of a sine or cosine is one product with the other function, whose input was known
  /// long before. So an earlier instruction can compute many of those at once.
  bool add_slope(const ScalarCode::Instruction& each) {
    // Only a lone element may be moved beside others. The last of several has `lanes` of 1 too, but
    // add_call takes it along with the first.
    if (each.lanes > 1) return false;
    const bool of_cosine = each.part.function == number_of<pointwise::Cos>;
    const int kind = (of_cosine ? 2 : 0) + (is_double_ ? 1 : 0);
    static_assert(1 + 4 * Batch::capacity <= ScalarCode::spare_registers);
    const uint32_t results = offset_of(spare_ + 1 + kind * Batch::capacity);
    OpenBatch& open = open_batches_[kind];
    if (open.number < 0 || made.batches[open.number].count == Batch::capacity ||
        last_writes_[each.inputs[1]] > open.position) {
      const int other = of_cosine ? number_of<pointwise::Sin> : number_of<pointwise::Cos>;
      open = {static_cast<int>(made.batches.size()), position()};
      made.batches.push_back({function_loops(each.dtype).map[other][0].run, is_double_});
      emit_call(batch, results, open.number, 0);
    }
    Batch& joined = made.batches[open.number];
    const uint32_t slope = results + joined.count * element_size(each.dtype);
    joined.inputs[joined.count++] = offset_of(each.inputs[1]);
    const uint32_t out = offset_of(each.reg);
    arithmetic(multiply, out, offset_of(each.inputs[0]), slope);
    if (of_cosine) arithmetic(negate, out, out, out);
    return true;
  }

  void emit_call(Opcode opcode, uint32_t out, size_t a, size_t b) {
    made.instructions.push_back({opcode, out, static_cast<uint32_t>(a), static_cast<uint32_t>(b)});
    accumulated_ = no_register;
  }

  bool add_cast(const ScalarCode::Instruction& each) {
    if (each.part.function != ScalarCode::cast) return false;
    emit_call(cast, offset_of(each.reg), made.casts.size(), offset_of(each.inputs[0]));
    made.casts.push_back(cast_loop(each.result, each.dtype));
    return true;
  }

  /// Returns how many instructions the call stands for.
  int add_call(const ScalarCode::Instruction* first) {
    emit_call(call, 0, made.calls.size(), made.arguments.size());
    made.calls.push_back(
        {function_loops(first->dtype).map[first->part.function][first->part.part].run, first->lanes,
         first->input_count, static_cast<uint8_t>(element_size(first->dtype)),
         static_cast<uint8_t>(element_size(first->result))});
    for (const auto& each : std::span(first, first->lanes)) {
      made.arguments.push_back(offset_of(each.reg));
      for (const int input : std::span(each.inputs, each.input_count)) {
        made.arguments.push_back(offset_of(input));
      }
    }
    return first->lanes;
  }

  int spare_;
  std::vector<int64_t> last_writes_;  ///< the position of each register's latest instruction
  uint32_t accumulated_ = no_register;
  bool is_double_ = false;  ///< of the instruction that is being added
  OpenBatch open_batches_[4];
};

}  // namespace

Bytecode translate(const ScalarCode& code) { return std::move(Translator(code).made); }

}  // namespace retape::cpu_backend::scalars
