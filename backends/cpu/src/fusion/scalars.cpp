// The register interpreter.

#include "fusion/scalars.h"

#include <cmath>
#include <cstring>

#include "fusion/fusion.h"

namespace retape::cpu_backend {
namespace scalars {
namespace {

using kernels::ScalarCode;

template <class T>
T read_register(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

template <class T>
T write_register(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof(T));
  return value;
}

void move_element(std::byte* to, const std::byte* from, int64_t size) {
  if (size == 4) {
    std::memcpy(to, from, 4);
  } else if (size == 8) {
    std::memcpy(to, from, 8);
  } else {
    for (int64_t i = 0; i < size; ++i) to[i] = from[i];
  }
}

[[gnu::noinline]] void call_on_lanes(const Call& call, const uint32_t* arguments, std::byte* file) {
  alignas(16) std::byte packed[1 + ScalarCode::max_inputs]
                              [ScalarCode::max_lanes * ScalarCode::register_bytes];
  MapOperand inputs[ScalarCode::max_inputs];
  const int stride = 1 + call.input_count;
  for (int k = 1; k < stride; ++k) {
    inputs[k - 1] = {packed[k], 1};
    for (int lane = 0; lane < call.lanes; ++lane) {
      move_element(packed[k] + lane * call.input_size, file + arguments[lane * stride + k],
                   call.input_size);
    }
  }
  call.loop(packed[0], inputs, call.lanes);
  for (int lane = 0; lane < call.lanes; ++lane) {
    move_element(file + arguments[lane * stride], packed[0] + lane * call.result_size,
                 call.result_size);
  }
}

void run_call(const Call& call, const uint32_t* arguments, std::byte* file) {
  if (call.lanes > 1) return call_on_lanes(call, arguments, file);
  MapOperand inputs[ScalarCode::max_inputs];
  inputs[0] = {file + arguments[1], 1};
  for (int k = 1; k < call.input_count; ++k) inputs[k] = {file + arguments[1 + k], 1};
  call.loop(file + arguments[0], inputs, 1);
}

template <class T>
[[gnu::noinline]] void run_batch(const Batch& batch, std::byte* out, const std::byte* file) {
  T angles[Batch::capacity];
  for (int i = 0; i < batch.count; ++i) angles[i] = read_register<T>(file + batch.inputs[i]);
  const MapOperand input{angles, 1};
  batch.loop(out, &input, batch.count);
}

#define RETAPE_SCALAR_ARITHMETIC(T, first, held, formula) \
  case first + int{no_accumulator}: {                     \
    const T a = read_register<T>(file + next->a);         \
    const T b = read_register<T>(file + next->b);         \
    held = write_register<T>(out, formula);               \
    continue;                                             \
  }                                                       \
  case first + int{a_from_accumulator}: {                 \
    const T a = held;                                     \
    const T b = read_register<T>(file + next->b);         \
    held = write_register<T>(out, formula);               \
    continue;                                             \
  }                                                       \
  case first + int{b_from_accumulator}: {                 \
    const T a = read_register<T>(file + next->a);         \
    const T b = held;                                     \
    held = write_register<T>(out, formula);               \
    continue;                                             \
  }

#define RETAPE_SCALAR_COMPARISON(T, opcode, op)                                                \
  case opcode:                                                                                 \
    write_register(out, read_register<T>(file + next->a) op read_register<T>(file + next->b)); \
    continue;

#define RETAPE_SCALAR_CASES(T, Other, base, held)                                                \
  RETAPE_SCALAR_ARITHMETIC(T, base + add, held, a + b)                                           \
  RETAPE_SCALAR_ARITHMETIC(T, base + subtract, held, a - b)                                      \
  RETAPE_SCALAR_ARITHMETIC(T, base + multiply, held, a * b)                                      \
  RETAPE_SCALAR_ARITHMETIC(T, base + divide, held, a / b)                                        \
  RETAPE_SCALAR_ARITHMETIC(T, base + negate, held, (static_cast<void>(b), -a))                   \
  RETAPE_SCALAR_COMPARISON(T, base + less, <)                                                    \
  RETAPE_SCALAR_COMPARISON(T, base + less_or_equal, <=)                                          \
  RETAPE_SCALAR_COMPARISON(T, base + equal, ==)                                                  \
  RETAPE_SCALAR_COMPARISON(T, base + not_equal, !=)                                              \
  case base + fetch: held = read_register<T>(file + next->a); continue;                          \
  case base + select:                                                                            \
    held = write_register(out, read_register<T>(file + (held != 0 ? next->a : next->b)));        \
    continue;                                                                                    \
  case base + from_bool: held = write_register<T>(out, file[next->a] != std::byte{0}); continue; \
  case base + from_other_float:                                                                  \
    held = write_register(out, static_cast<T>(read_register<Other>(file + next->a)));            \
    continue;

void interpret(const Bytecode& code, std::byte* file) {
  float held_float = 0;
  double held_double = 0;
  for (const Instruction* next = code.instructions.data();; ++next) {
    std::byte* out = file + next->out;
    switch (next->opcode) {
      RETAPE_SCALAR_CASES(float, double, 0, held_float)
      RETAPE_SCALAR_CASES(double, float, in_double, held_double)
      case call: run_call(code.calls[next->a], &code.arguments[next->b], file); break;
      case cast: code.casts[next->a](out, 0, file + next->b, 0, 1); break;
      case batch: {
        const Batch& each = code.batches[next->a];
        each.is_double ? run_batch<double>(each, out, file) : run_batch<float>(each, out, file);
        break;
      }
      case stop: return;
      default: __builtin_unreachable();
    }
    // Without this the accumulators would have to survive calls, and so would live in memory.
    held_float = 0;
    held_double = 0;
  }
}

class Interpreted final : public kernels::Fused {
 public:
  explicit Interpreted(const ScalarCode& code)
      : constants_(code.constants),
        loads_(code.loads),
        code_(translate(code)),
        stores_(code.stores) {
    constants_.push_back({code.registers, 0});
  }

  void run(std::byte* const* operands) const override {
    std::byte* file = operands[0];
    const auto place = [file](int64_t reg) { return file + reg * ScalarCode::register_bytes; };
    for (const auto [reg, bits] : constants_) write_register(place(reg), bits);
    for (const auto& [reg, operand, offset, dtype] : loads_) {
      move_element(place(reg), operands[operand] + offset, element_size(dtype));
    }
    interpret(code_, file);
    for (const auto& [reg, operand, offset, dtype] : stores_) {
      move_element(operands[operand] + offset, place(reg), element_size(dtype));
    }
  }

 private:
  std::vector<ScalarCode::Constant> constants_;
  std::vector<ScalarCode::Transfer> loads_;
  Bytecode code_;
  std::vector<ScalarCode::Transfer> stores_;
};

}  // namespace
}  // namespace scalars

detail::Ref<kernels::Fused> prepare_scalars(const kernels::ScalarCode& code) {
  // An instruction names a register by an offset of 32 bits.
  if (code.registers > INT32_MAX / kernels::ScalarCode::register_bytes) return {};
  return detail::Ref<kernels::Fused>::adopt(new scalars::Interpreted(code));
}

}  // namespace retape::cpu_backend
