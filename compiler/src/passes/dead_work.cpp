#include <algorithm>
#include <ranges>

#include "passes/passes.h"

namespace retape::compiler {

void drop_dead_work(Program& program) {
  std::vector<bool> is_needed;
  for (const Buffer& buffer : program.buffers) is_needed.push_back(!buffer.is_temporary());
  const auto is_useful = [&](const Operand& each) {
    return each.writes() && is_needed[each.buffer];
  };

  // The steps that stay gather at the end.
  auto kept = program.steps.rbegin();
  for (Step& step : std::views::reverse(program.steps)) {
    if (!step.has_effects() && std::ranges::none_of(step.operands, is_useful)) continue;
    for (const Operand& operand : step.operands) {
      if (operand.reads()) is_needed[operand.buffer] = true;
    }
    if (&*kept != &step) *kept = std::move(step);
    ++kept;
  }
  program.steps.erase(program.steps.begin(), kept.base());
}

}  // namespace retape::compiler
