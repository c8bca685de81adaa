#include "program/executable.h"

#include <algorithm>

#include "passes/passes.h"
#include "program/listing.h"
#include "program/opaque.h"
#include "program/poison.h"

namespace retape::compiler {

Executable::Executable(Program recorded)
    : recorded_kernels_(std::ssize(recorded.steps)), program_(std::move(recorded)) {
  improve(program_);
  arenas_ = plan_arenas(program_, guard_bytes);
  for (const Buffer& buffer : program_.buffers) {
    port_count_ = std::max<int64_t>(port_count_, buffer.port + 1);
  }
  std::vector<Place> starts;
  for (const Buffer& buffer : program_.buffers) {
    if (buffer.is_constant()) {
      starts.push_back({port_count_ + std::ssize(arenas_.arenas) + std::ssize(constants_), 0});
      constants_.push_back(buffer.constant->data());
    } else if (buffer.is_temporary()) {
      const ArenaPlan::Block& block = arenas_.blocks[starts.size()];
      starts.push_back({port_count_ + block.arena, block.offset});
    } else {
      starts.push_back({buffer.port, 0});
    }
  }
  for (const Step& step : program_.steps) {
    for (const Operand& operand : step.operands) {
      const Place start = starts[operand.buffer];
      places_.push_back({start.base, start.offset + operand.offset});
    }
  }
}

Executable::Frame Executable::new_frame() const {
  Frame frame;
  frame.bases.resize(port_count_ + arenas_.arenas.size());
  frame.bases.insert(frame.bases.end(), constants_.begin(), constants_.end());
  for (const Step& step : program_.steps) {
    frame.addresses.resize(std::max<size_t>(frame.addresses.size(), step.operands.size()));
    frame.steps.push_back(step.kernel   ? step.kernel->bind(program_, step)
                          : step.opaque ? bind_opaque(program_, step)
                                        : nullptr);
  }
  return frame;
}

bool Executable::run(Call& call) const {
  const auto frame = frames_.lend();
  if (frame->bases.empty()) *frame = new_frame();
  auto base = std::ranges::copy(call.ports.first(port_count_), frame->bases.begin()).out;
  for (const auto [device, bytes] : arenas_.arenas) *base++ = call.workspace.arena(device, bytes);
  if (!run_steps(*frame, call)) return false;
  runs_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

bool Executable::run_steps(Frame& frame, Call& call) const {
  std::vector<TensorList> opaque_results;
  const StepContext context{frame.addresses.data(), call.generators, &opaque_results};
  const PoisonedArenas poisoned(program_, arenas_, frame.bases.data() + port_count_);
  const Place* place = places_.data();
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    for (int64_t k = 0; k < step.operands.size(); ++k, ++place) {
      frame.addresses[k] = frame.bases[place->base] + place->offset;
    }
    call.reached = step.origin;
    poisoned.before(i);
    if (step.fusion) {
      step.fusion->work->run(context.addresses);
    } else if (!frame.steps[i]->run(context)) {
      return false;
    }
    poisoned.after(i);
  }
  return true;
}

CompiledProgram Executable::report(const std::shared_ptr<const Executable>& self) {
  CompiledProgram report{.recorded_kernels = self->recorded_kernels_,
                         .kernels = std::ssize(self->program_.steps),
                         .replays = self->runs_,
                         .listing = [self] { return to_string(self->program_); }};
  for (const ArenaPlan::Arena& arena : self->arenas_.arenas) report.arena_bytes += arena.bytes;
  return report;
}

}  // namespace retape::compiler
