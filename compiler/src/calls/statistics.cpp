#include "calls/statistics.h"

#include <algorithm>
#include <mutex>

namespace retape {
namespace compiler {
namespace {

/// A reason may quote values, so there could be no end of them.
constexpr size_t most_reasons = 32;

}  // namespace

void Statistics::count_recording() {
  const std::lock_guard lock(mutex_);
  ++counts_.recorded_calls;
}

void Statistics::count_eager(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  std::vector<EagerCalls>& reasons = counts_.reasons;
  auto known = std::ranges::find(reasons, reason, &EagerCalls::reason);
  if (known == reasons.end()) {
    if (reasons.size() <= most_reasons)
      reasons.push_back({reasons.size() < most_reasons ? reason : "other reasons"});
    known = reasons.end() - 1;
  }
  ++known->calls;
  ++counts_.eager_calls;
}

void Statistics::add(const std::shared_ptr<const Executable>& forward,
                     const std::shared_ptr<BackwardPrograms>& backward) {
  const std::lock_guard lock(mutex_);
  std::erase_if(programs_, [](const Programs& each) { return each.forward.expired(); });
  programs_.push_back({forward, backward});
}

CompileReport Statistics::report() {
  std::unique_lock lock(mutex_);
  CompileReport report = counts_;
  const std::vector<Programs> programs = programs_;
  lock.unlock();
  for (const Programs& each : programs) {
    const auto forward = each.forward.lock();
    const auto backward = each.backward.lock();
    if (!forward) continue;
    report.programs.push_back(Executable::report(forward));
    if (!backward) continue;
    for (const auto& executable : backward->executables()) {
      report.programs.emplace_back(Executable::report(executable)).is_backward = true;
    }
  }
  return report;
}

}  // namespace compiler

std::string to_string(const CompiledProgram& program) {
  return program.listing ? program.listing() : "";
}

std::string to_string(const CompileReport& report) {
  std::string text = fmt::format("calls: {} replayed, {} recorded, {} eager", report.replayed_calls,
                                 report.recorded_calls, report.eager_calls);
  int number = 0;
  for (const CompiledProgram& program : report.programs) {
    text += fmt::format("\nprogram {}{}: {} kernels from {}, {:.1f} KiB of arena, {} replays",
                        number++, program.is_backward ? " (backward)" : "", program.kernels,
                        program.recorded_kernels, static_cast<double>(program.arena_bytes) / 1024,
                        program.replays);
  }
  for (const auto& [reason, calls] : report.reasons)
    text += fmt::format("\n{} eager: {}", calls, reason);
  if (report.eager_calls > 0 &&
      std::ranges::any_of(report.programs, &CompiledProgram::is_backward)) {
    text += "\nthe gradients of eager calls agree with those of the others only to rounding";
  }
  return text;
}

}  // namespace retape
