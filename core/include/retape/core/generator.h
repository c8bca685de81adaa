#pragma once

#include <atomic>
#include <cstdint>

#include "retape/core/api.h"

namespace retape {

/// A position in a Philox stream. Saving and restoring it repeats the numbers that follow.
struct GeneratorState {
  uint64_t seed = 0;
  uint64_t offset = 0;  ///< in blocks of 128 random bits

  friend bool operator==(const GeneratorState&, const GeneratorState&) = default;
};

/// A source of random numbers. They are a function of seed and position alone, so one seed gives
/// one stream whatever the thread count. Threads may draw from one generator at once.
class Generator {
 public:
  constexpr explicit Generator(uint64_t seed = 0) : seed_(seed) {}

  RETAPE_API void manual_seed(uint64_t seed);
  uint64_t initial_seed() const { return get_state().seed; }
  RETAPE_API GeneratorState get_state() const;
  RETAPE_API void set_state(const GeneratorState& state);

  /// Claims the next blocks for a kernel, and returns where they start.
  RETAPE_API GeneratorState reserve(uint64_t blocks);

 private:
  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> offset_ = 0;
};

/// The generator that ops use unless given another. Until it is seeded, each process has a seed of
/// its own from the system's entropy, and so has each forked child.
RETAPE_API Generator& default_generator();

inline void manual_seed(uint64_t seed) { default_generator().manual_seed(seed); }

/// The default generator's seed. Giving it to manual_seed repeats a run that was not seeded.
inline uint64_t initial_seed() { return default_generator().initial_seed(); }

}  // namespace retape
