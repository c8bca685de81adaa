#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/generator.h"

// A loader's position and randomness, which Python's shares. Within a loop, chance depends on the
// position alone, so processes that agree on that agree on the batches.

namespace retape::detail {

/// Where a loader is. Each loop moves a copy on, and hands it back after every change.
struct RETAPE_API LoaderPosition {
  /// Moves to the start of a new loop, and takes a seed from the generator if there is none.
  void begin_loop(Generator& generator, bool shuffles);
  /// Counts batch `number` as handed out. `drew` tells whether it needed random numbers.
  void hand_out(int64_t number, bool drew, Generator& generator);
  /// Moves to the start of the next epoch.
  void end_epoch();
  /// For a loop that has taken every batch but never asks for the end, as the second of two in
  /// step, or a look at the last batch.
  void leave_at_end();
  /// What a checkpoint holds.
  LoaderPosition to_save() const;

  /// The seed of a batch's own generator. Batch -1 stands for the order of the samples.
  uint64_t seed_of(int64_t number) const;

  friend bool operator==(const LoaderPosition&, const LoaderPosition&) = default;

  // These are saved.
  uint64_t seed = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t loops = 0;        ///< how many earlier ones have used this seed
  bool has_seed = false;    ///< false between epochs, unless the seed is kept
  bool keeps_seed = false;  ///< whether one seed serves all epochs

  int64_t first_batch = 0;  ///< of the latest loop
  int64_t passes = 0;       ///< the thread's backward passes before the latest loop
  bool has_begun = false;   ///< whether a loop has taken this epoch
  bool was_loaded = false;  ///< whether the latest loop, or else the next, resumes
  bool is_spent = false;    ///< whether a loop was left after an epoch's only batch
  bool owns_seed = false;   ///< whether the generator has moved past the seed
};

/// Runs `work` alike on every thread: with that default generator, with kernels that start no
/// threads, and clear of the caller's grad mode and interceptors. Tells whether it used the
/// generator.
RETAPE_API bool work_on_batch(Generator& generator, FunctionRef<void()> work);

}  // namespace retape::detail
