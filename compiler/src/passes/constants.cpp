#include <algorithm>
#include <cstring>
#include <span>

#include "passes/passes.h"
#include "program/kernel.h"

namespace retape::compiler {
namespace {

// A constant keeps its memory for good, where a temporary would share it. So beyond single
// elements, only this many bytes are folded.
constexpr int64_t folded_bytes = int64_t{64} << 10;
constexpr int64_t largest_element = 16;

/// Whether a step computes nothing but `result` from constants, and perhaps from `result` itself.
bool is_foldable(const Program& program, const Step& step, int result) {
  const auto suits = [&](const Operand& operand) {
    return operand.buffer == result || program.buffer_of(operand).is_constant();
  };
  return !step.has_effects() && step.device.is_cpu() && step.operands[0].buffer == result &&
         step.operands[0].writes() && std::ranges::all_of(step.operands, suits);
}

void evaluate(Program& program, std::span<const Step> steps, Buffer& result) {
  result.constant = Storage::allocate(result.bytes, result.device);
  result.role = Buffer::Role::constant;
  std::memset(result.constant->data(), 0, result.bytes);
  for (const Step& step : steps) {
    std::vector<std::byte*> addresses;
    for (const Operand& operand : step.operands) {
      addresses.push_back(program.buffer_of(operand).constant->data() + operand.offset);
    }
    step.kernel->bind(program, step)->run({addresses.data(), {}, nullptr});
  }
}

}  // namespace

void fold_constants(Program& program) {
  const std::vector<Usage> usage = usage_of(program);
  int64_t room = folded_bytes;
  std::vector<Step>& steps = program.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].operands.empty()) continue;
    const int number = steps[i].operands[0].buffer;
    Buffer& result = program.buffers[number];
    const auto writers = static_cast<size_t>(usage[number].writers);
    const int64_t bytes = result.bytes > largest_element ? result.bytes : 0;
    if (!result.is_temporary() || std::cmp_not_equal(usage[number].first, i) || writers == 0 ||
        i + writers > steps.size() || bytes > room)
      continue;
    // All the steps that write it must follow each other, as those of `ones(n, n).triu_()` do.
    const std::span<const Step> making(&steps[i], writers);
    if (!std::ranges::all_of(making, [&](const Step& step) {
          return !step.operands.empty() && is_foldable(program, step, number);
        }))
      continue;
    room -= bytes;
    evaluate(program, making, result);
  }
  std::erase_if(steps, [&](const Step& step) {
    return step.kernel && step.operands[0].writes() &&
           program.buffer_of(step.operands[0]).is_constant();
  });
}

}  // namespace retape::compiler
