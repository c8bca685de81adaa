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
  graph_plan_ = plan_graph(program_);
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
  if (!graph_plan_.card.is_cpu() && !graph_plan_.obstacle) {
    frame.graph = std::make_unique<ProgramGraph>(graph_plan_);
  }
  return frame;
}

bool Executable::run(Call& call) const {
  const auto frame = frames_.lend();
  if (frame->bases.empty()) *frame = new_frame();
  auto base = std::ranges::copy(call.ports.first(port_count_), frame->bases.begin()).out;
  for (const auto [device, bytes] : arenas_.arenas) *base++ = call.workspace.arena(device, bytes);
  const bool is_done = frame->graph && run_graph(*frame, call);
  if (!is_done && !run_steps(*frame, frame->bases.data(), call)) return false;
  runs_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

bool Executable::run_graph(Frame& frame, Call& call) const {
  const auto launch = [&](ProgramGraph::Addresses bases, ProgramGraph::Generators generators) {
    Call captured{bases, generators, call.workspace};
    run_steps(frame, bases.data(), captured);
  };
  const std::byte* arena = arenas_.arenas.empty() ? nullptr : frame.bases[port_count_];
  if (!frame.graph->replay(frame.bases, arena, call.generators, launch)) return false;
  graph_runs_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

bool Executable::run_steps(Frame& frame, std::byte* const* bases, Call& call) const {
  std::vector<TensorList> opaque_results;
  const StepContext context{frame.addresses.data(), call.generators, &opaque_results};
  const PoisonedArenas poisoned(program_, arenas_, bases + port_count_);
  const Place* place = places_.data();
  for (size_t i = 0; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    for (int64_t k = 0; k < step.operands.size(); ++k, ++place) {
      frame.addresses[k] = bases[place->base] + place->offset;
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

std::string Executable::listing() const {
  std::string text = to_string(program_);
  if (graph_plan_.obstacle) {
    text += fmt::format("no CUDA graph, since it {}\n", graph_plan_.obstacle);
  } else if (!graph_plan_.card.is_cpu()) {
    text += fmt::format("one CUDA graph in {} of {} replays\n", graph_runs_.load(), runs_.load());
  }
  return text;
}

CompiledProgram Executable::report(const std::shared_ptr<const Executable>& self) {
  CompiledProgram report{.recorded_kernels = self->recorded_kernels_,
                         .kernels = std::ssize(self->program_.steps),
                         .replays = self->runs_,
                         .listing = [self] { return self->listing(); }};
  for (const ArenaPlan::Arena& arena : self->arenas_.arenas) report.arena_bytes += arena.bytes;
  return report;
}

}  // namespace retape::compiler
