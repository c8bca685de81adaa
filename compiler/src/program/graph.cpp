#include "program/graph.h"

#include <algorithm>

#include "passes/passes.h"

namespace retape::compiler {
namespace {

/// A port stays staged for this many calls after it has moved.
constexpr int64_t staged_calls = 64;

/// An output or a read-only input up to this size is expected to move before it is seen to.
constexpr int64_t small_port_bytes = int64_t{1} << 20;

/// A capture costs many calls, so after the first few there is at most one in this many.
constexpr int64_t calls_a_capture = 64;
constexpr int64_t quick_captures = 4;

/// A capture may fail once, as in a thread's first call to a library, or always, as with cuSOLVER.
constexpr int most_failed_captures = 3;

uintptr_t bits_of_address(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

ProgramGraph::ProgramGraph(const GraphPlan& plan) : plan_(plan) {
  for (const GraphPlan::Port& port : plan.ports) {
    const bool is_state = port.is_input && port.is_written;
    history_.push_back(
        {.staged_until = is_state || port.bytes() > small_port_bytes ? 0 : staged_calls});
  }
}

void ProgramGraph::observe(Addresses bases, const std::byte* arena) {
  ++calls_;
  previous_key_.swap(key_);
  key_.clear();
  int64_t room = plan_.most_staged_bytes;
  for (size_t i = 0; i < history_.size(); ++i) {
    const GraphPlan::Port& port = plan_.ports[i];
    History& history = history_[i];
    const std::byte* address = bases[port.number];
    if (calls_ > 1 && address != history.address) history.staged_until = calls_ + staged_calls;
    history.address = address;
    history.is_staged =
        port.can_be_staged && calls_ <= history.staged_until && port.bytes() <= room;
    if (history.is_staged) room -= port.bytes();
    // No address has all its high bits set.
    const uintptr_t bits = bits_of_address(address);
    key_.push_back(history.is_staged ? ~(bits & port.kept_bits) : bits);
  }
  key_.push_back(bits_of_address(arena));
  key_.push_back(bits_of_address(cuda::current_stream(plan_.card.index()).handle()));
}

bool ProgramGraph::may_capture() const {
  return (calls_ == 1 || key_ == previous_key_) && failures_ < most_failed_captures &&
         captures_paid_at_ - calls_ < (quick_captures - 1) * calls_a_capture;
}

std::unique_ptr<ProgramGraph::Captured> ProgramGraph::capture(Addresses bases, size_t generators,
                                                              LaunchSteps launch) const {
  auto made = std::make_unique<Captured>();
  made->key = key_;
  made->bases.assign(bases.begin(), bases.end());
  std::vector<std::pair<int, int64_t>> offsets;
  int64_t bytes = 0;
  for (size_t i = 0; i < history_.size(); ++i) {
    if (!history_[i].is_staged) continue;
    const GraphPlan::Port& port = plan_.ports[i];
    // The port's address goes to the first place that has room before it and the same low bits.
    const auto wanted = static_cast<int64_t>(bits_of_address(bases[port.number]) & port.kept_bits);
    const int64_t lowest = bytes - port.begin;
    const int64_t offset = lowest + ((wanted - lowest) & (GraphPlan::alignment - 1));
    offsets.emplace_back(port.number, offset);
    bytes = offset + port.end;
  }
  made->staging = Storage::allocate(bytes, plan_.card);
  for (const auto& [port, offset] : offsets) made->bases[port] = made->staging->data() + offset;

  made->draws = std::vector<Draws>(generators);
  std::vector<Generator*> stand_ins;
  for (Draws& draws : made->draws) stand_ins.push_back(&draws.stand_in);
  const cuda::DeviceGuard on_card(plan_.card.index());
  made->graph.emplace([&] {
    // A graph would hold on to the steps' storages, which own nothing.
    const detail::HiddenRecorder hidden;
    launch(made->bases, stand_ins);
    for (Draws& draws : made->draws) draws.blocks = draws.stand_in.get_state().offset;
  });
  return made;
}

// The graph takes one range from each generator, where the steps would take turns at a shared one.
bool ProgramGraph::draws_twice_from_one(Generators generators) const {
  const std::vector<Draws>& draws = captured_->draws;
  for (size_t i = 0; i < draws.size(); ++i) {
    for (size_t k = 0; k < i && draws[i].blocks > 0; ++k) {
      if (draws[k].blocks > 0 && generators[k] == generators[i]) return true;
    }
  }
  return false;
}

void ProgramGraph::copy_staged(Addresses bases, bool inwards) {
  copies_.clear();
  for (size_t i = 0; i < history_.size(); ++i) {
    const GraphPlan::Port& port = plan_.ports[i];
    if (!history_[i].is_staged || !(inwards ? port.is_input : port.is_written)) continue;
    std::byte* own = captured_->bases[port.number] + port.begin;
    std::byte* callers = bases[port.number] + port.begin;
    copies_.push_back({inwards ? own : callers, inwards ? callers : own, port.bytes()});
  }
  fuser_of(plan_.card)->copy_blocks(plan_.card, copies_);
}

bool ProgramGraph::replay(Addresses bases, const std::byte* arena, Generators generators,
                          LaunchSteps launch) {
  if (cuda::is_capturing()) return false;
  observe(bases, arena);
  if (!captured_ || captured_->key != key_) {
    if (!may_capture()) return false;
    captures_paid_at_ = std::max(captures_paid_at_, calls_) + calls_a_capture;
    captured_.reset();
    try {
      captured_ = capture(bases, generators.size(), launch);
      failures_ = 0;
    } catch (const Error&) {
      // Nothing has run. An error that was not the capture's own comes again from the steps.
      ++failures_;
      return false;
    }
  }
  if (draws_twice_from_one(generators)) return false;
  copy_staged(bases, true);
  for (size_t i = 0; i < generators.size(); ++i) {
    Draws& draws = captured_->draws[i];
    if (draws.blocks > 0) draws.stand_in.set_state(generators[i]->reserve(draws.blocks));
  }
  captured_->graph->replay();
  copy_staged(bases, false);
  return true;
}

}  // namespace retape::compiler
