#include "retape/core/generator.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <utility>

#include "retape/core/fork.h"
#include "retape/core/kernel_recorder.h"
#include "retape/core/thread_scopes.h"

namespace retape {
namespace {

// A seed that comes from entropy carries a marker in its top bits. The run then still counts as
// unseeded after a checkpoint restores that seed, or after manual_seed is given it, so such a run
// repeats the original exactly.
constexpr int entropy_bits = 48;
constexpr uint64_t entropy_mark = 0x5eed;

constinit Generator shared_generator;
constinit std::atomic<bool> has_seed = false;
constinit std::atomic<bool> was_seeded_by_hand = false;
constinit thread_local Generator* thread_generator = nullptr;

bool has_seed_from_entropy() {
  return shared_generator.initial_seed() >> entropy_bits == entropy_mark;
}

void seed_from_entropy() {
  uint64_t bits = 0;
  // A sandbox may forbid the call.
  if (getentropy(&bits, sizeof bits) != 0) {
    const uint64_t now = std::chrono::system_clock::now().time_since_epoch().count();
    bits = (now ^ (static_cast<uint64_t>(getpid()) << 32)) * 0x9e3779b97f4a7c15;
  }
  shared_generator.set_state({.seed = entropy_mark << entropy_bits | bits >> (64 - entropy_bits)});
}

void choose_first_seed() {
  static constinit std::mutex choosing;
  const detail::ProcessLock lock(choosing);
  if (has_seed) return;
  const detail::HiddenRecorder hidden;
  seed_from_entropy();
  has_seed = true;
}

// Gives each forked child of an unseeded process a new seed. Otherwise all the members of a forked
// ensemble would draw the same numbers.
[[gnu::constructor]] void reseed_children() {
  pthread_atfork(nullptr, nullptr, [] {
    if (!was_seeded_by_hand && has_seed_from_entropy()) seed_from_entropy();
  });
}

}  // namespace

void Generator::manual_seed(uint64_t seed) {
  if (this == &shared_generator) was_seeded_by_hand = true;
  set_state({.seed = seed});
}

GeneratorState Generator::get_state() const {
  detail::note_host_effect("reads a generator's state");
  return {seed_, offset_};
}

void Generator::set_state(const GeneratorState& state) {
  detail::note_host_effect("seeds a generator or sets its state");
  seed_ = state.seed;
  offset_ = state.offset;
}

GeneratorState Generator::reserve(uint64_t blocks) {
  detail::note_host_effect("draws random numbers on the host");
  return {seed_, offset_.fetch_add(blocks)};
}

Generator& default_generator() {
  if (thread_generator) return *thread_generator;
  if (!has_seed) [[unlikely]] {
    choose_first_seed();
  }
  return shared_generator;
}

bool detail::is_run_seeded() {
  return thread_generator || (was_seeded_by_hand && !has_seed_from_entropy());
}

detail::UsingGenerator::UsingGenerator(Generator& generator)
    : previous_(std::exchange(thread_generator, &generator)) {}

detail::UsingGenerator::~UsingGenerator() { thread_generator = previous_; }

}  // namespace retape
