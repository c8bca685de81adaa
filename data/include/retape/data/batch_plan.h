#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/generator.h"
#include "retape/io/state_dict.h"

// A loader's position, saved state and random numbers, for the loaders of both C++ and Python.
// Within a loop the random numbers depend only on the position, so processes that agree on the
// position agree on the batches.

namespace retape::detail {

/// The number of batches in an epoch.
RETAPE_API int64_t batch_count(int64_t samples, int64_t batch_size, bool drop_last);

/// What decides which samples a batch of a given number holds. A saved position fits only a loader
/// with the same layout.
struct LoaderLayout {
  int64_t dataset_size;
  int64_t batch_size;
  bool shuffle;
  int64_t subset;  ///< the digest of a subset's indices, or 0 for a whole dataset
};

/// Where a loader is. Each loop advances a copy, and writes it back after every change.
///
/// A loop that is left after one batch, such as `next(iter(loader))`, is a peek. It counts as no
/// epoch, and does not use up a position that was just loaded.
struct RETAPE_API LoaderPosition {
  /// Moves to the start of a new loop, and takes a seed from the generator if there is none.
  void begin_loop(Generator& generator, bool shuffles);
  /// Counts batch `number` as delivered. `used_generator` tells whether it needed random numbers.
  void deliver(int64_t number, bool used_generator, Generator& generator);
  /// Moves to the start of the next epoch.
  void end_epoch();
  /// Ends a loop that has taken every batch but never asked for another, as happens to the second
  /// loader of a zip, or in a peek at the last batch.
  void leave_at_end();

  /// The entries that a checkpoint holds, which include the layout.
  StateDict to_state(const LoaderLayout& layout) const;
  /// Throws ValueError if an entry is missing or out of range, or was saved for another layout.
  static LoaderPosition from_state(const StateDict& saved, const LoaderLayout& layout);

  /// The seed of a batch's own generator. Batch -1 stands for the order of the samples.
  uint64_t seed_of(int64_t number) const;

  friend bool operator==(const LoaderPosition&, const LoaderPosition&) = default;

  // These are saved.
  uint64_t seed = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t loops = 0;        ///< how many earlier loops have used this seed
  bool has_seed = false;    ///< false between epochs, unless the seed is kept
  bool keeps_seed = false;  ///< whether one seed serves all epochs

  int64_t first_batch = 0;       ///< where the latest loop began
  int64_t backward_passes = 0;   ///< how many the thread had run before the latest loop
  bool has_begun = false;        ///< whether a loop has begun this epoch
  bool was_loaded = false;       ///< whether the latest loop, or else the next, resumes
  bool took_only_batch = false;  ///< whether a loop was left after an epoch's only batch
  bool owns_seed = false;        ///< whether the generator has moved past the seed
};

/// Runs `work` the same way on every thread: with `generator` as the default one, with kernels that
/// start no threads, and without the caller's grad mode and interceptors. Tells whether it used the
/// generator.
RETAPE_API bool work_on_batch(Generator& generator, FunctionRef<void()> work);

}  // namespace retape::detail
