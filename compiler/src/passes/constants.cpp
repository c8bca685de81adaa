#include <algorithm>
#include <cstring>

#include "passes/passes.h"
#include "program/kernel.h"

namespace retape::compiler {
namespace {

// A constant keeps its memory for good, where a temporary would share it. So beyond single
// elements, only this many bytes are folded.
constexpr int64_t folded_bytes = int64_t{64} << 10;
constexpr int64_t largest_element = 16;

void evaluate(Program& program, const Step& step) {
  std::vector<std::byte*> addresses;
  for (const Operand& operand : step.operands) {
    Buffer& buffer = program.buffers[operand.buffer];
    if (operand.writes()) {
      buffer.role = Buffer::Role::constant;
      buffer.constant = Storage::allocate(buffer.bytes, buffer.device);
      std::memset(buffer.constant->data(), 0, buffer.bytes);
    }
    addresses.push_back(buffer.constant->data() + operand.offset);
  }
  step.kernel->bind(program, step)->run({addresses.data(), {}, nullptr});
}

}  // namespace

void fold_constants(Program& program) {
  const std::vector<Usage> usage = usage_of(program);
  int64_t room = folded_bytes;
  // Steps are tested in order, since each fold makes a constant for later ones.
  std::erase_if(program.steps, [&](const Step& step) {
    if (step.has_effects() || !step.device.is_cpu()) return false;
    int64_t bytes = 0;
    for (const Operand& operand : step.operands) {
      const Buffer& buffer = program.buffer_of(operand);
      if (operand.reads() ? !buffer.is_constant()
                          : !buffer.is_temporary() || usage[operand.buffer].writers > 1) {
        return false;
      }
      if (operand.writes() && buffer.bytes > largest_element) bytes += buffer.bytes;
    }
    if (bytes > room) return false;
    room -= bytes;
    evaluate(program, step);
    return true;
  });
}

}  // namespace retape::compiler
