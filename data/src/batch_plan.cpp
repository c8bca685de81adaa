#include "retape/data/batch_plan.h"

#include <algorithm>

#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/philox.h"
#include "retape/core/thread_scopes.h"
#include "retape/io/detail/saved_numbers.h"

namespace retape::detail {
namespace {

/// A seed that is unrelated to those of other numbers. It takes the last half of its block, which
/// keeps it apart from the first number that a generator draws there.
uint64_t derived_seed(uint64_t seed, uint64_t number) {
  const kernels::PhiloxBlock block = kernels::philox(seed, number);
  return uint64_t{block.words[3]} << 32 | block.words[2];
}

/// Resets autograd's thread state for a scope, except the counter that orders nodes on the tape.
class AsNewThread {
 public:
  AsNewThread() { thread_state = {.nodes_made = previous_.nodes_made}; }
  AsNewThread(const AsNewThread&) = delete;
  AsNewThread& operator=(const AsNewThread&) = delete;
  ~AsNewThread() {
    previous_.nodes_made = thread_state.nodes_made;
    thread_state = previous_;
  }

 private:
  ThreadState previous_ = thread_state;
};

StateDict layout_entries(const LoaderLayout& layout) {
  return {{"dataset_size", as_saved(layout.dataset_size)},
          {"batch_size", as_saved(layout.batch_size)},
          {"shuffle", as_saved(layout.shuffle)}};
}

}  // namespace

int64_t batch_count(int64_t samples, int64_t batch_size, bool drop_last) {
  RETAPE_CHECK(batch_size > 0, ValueError, "DataLoader: batch_size must be at least 1, got {}",
               batch_size);
  return samples / batch_size + (samples % batch_size != 0 && !drop_last ? 1 : 0);
}

void LoaderPosition::begin_loop(Generator& generator, bool shuffles) {
  if (has_begun) {
    const bool was_peek = batch - first_batch <= 1;
    if (was_peek && was_loaded && !took_only_batch) {
      batch = first_batch;
      was_loaded = false;
    } else {
      end_epoch();
      if (was_peek) --epoch;
    }
  }
  if (!has_seed) {
    // A loop that does not shuffle leaves the generator alone, so that running a validation loop,
    // before or after a checkpoint is saved, does not change the training.
    const GeneratorState state = generator.reserve(shuffles ? 1 : 0);
    seed = derived_seed(state.seed, state.offset);
    has_seed = true;
  }
  owns_seed = shuffles || keeps_seed;
  first_batch = batch;
  backward_passes = passes_begun();
  has_begun = true;
}

void LoaderPosition::deliver(int64_t number, bool used_generator, Generator& generator) {
  batch = number + 1;
  // The generator must move on, or the next loop would get the same seed. It does so at every batch
  // that uses random numbers, since a resumed loop cannot know what the earlier batches did.
  if (used_generator && !owns_seed) generator.reserve(1);
}

void LoaderPosition::end_epoch() {
  LoaderPosition next = {.epoch = epoch + 1};
  if (keeps_seed) {
    next.seed = seed;
    next.loops = loops + 1;
    next.has_seed = next.keeps_seed = true;
  }
  *this = next;
}

void LoaderPosition::leave_at_end() {
  if (batch == 1 && first_batch == 0) {
    took_only_batch = true;
  } else if (was_loaded && batch == first_batch + 1 && backward_passes == passes_begun()) {
    // No backward ran on the one batch that the loaded epoch had left, so this was a peek.
    batch = first_batch;
    has_begun = was_loaded = false;
  } else {
    end_epoch();
  }
}

StateDict LoaderPosition::to_state(const LoaderLayout& layout) const {
  LoaderPosition position = *this;
  if (took_only_batch) position.end_epoch();
  StateDict saved = {{"seed", as_saved(static_cast<int64_t>(position.seed))},
                     {"epoch", as_saved(position.epoch)},
                     {"batch", as_saved(position.batch)},
                     {"loops", as_saved(position.loops)},
                     {"has_seed", as_saved(position.has_seed)},
                     {"keeps_seed", as_saved(position.keeps_seed)},
                     {"subset", as_saved(layout.subset)}};
  saved.merge(layout_entries(layout));
  return saved;
}

LoaderPosition LoaderPosition::from_state(const StateDict& saved, const LoaderLayout& layout) {
  const auto integer = [&](std::string_view name, int64_t least = 0) {
    return saved_integer("DataLoader", saved, name, least);
  };
  // Version 1 of the format lacks the entries after "batch", and had one seed for all epochs.
  const auto or_else = [&](std::string_view name, int64_t absent) {
    return saved.contains(name) ? integer(name) : absent;
  };
  const LoaderPosition position = {.seed = static_cast<uint64_t>(integer("seed", INT64_MIN)),
                                   .epoch = integer("epoch"),
                                   .batch = integer("batch"),
                                   .loops = or_else("loops", integer("epoch")),
                                   .has_seed = or_else("has_seed", 1) != 0,
                                   .keeps_seed = or_else("keeps_seed", 1) != 0,
                                   .was_loaded = true};
  const int64_t most = std::max(position.epoch, position.loops);
  RETAPE_CHECK(most < INT64_MAX / 2, ValueError, "DataLoader: epoch {} is out of range", most);
  for (const auto& [name, own] : layout_entries(layout)) {
    RETAPE_CHECK(integer(name) == own.item<int64_t>(), ValueError,
                 "DataLoader: its {} is {}, but the position was saved with {}", name,
                 own.item<int64_t>(), integer(name));
  }
  RETAPE_CHECK(
      !saved.contains("subset") || integer("subset", INT64_MIN) == layout.subset, ValueError,
      "DataLoader: the position was saved for another subset, so the run would train on samples "
      "that it had held out; split with the same seed as then");
  RETAPE_CHECK(position.batch < INT64_MAX / 2, ValueError, "DataLoader: batch {} is out of range",
               position.batch);
  return position;
}

uint64_t LoaderPosition::seed_of(int64_t number) const {
  return derived_seed(derived_seed(seed, loops), number);
}

bool work_on_batch(Generator& generator, FunctionRef<void()> work) {
  const GeneratorState before = generator.get_state();
  const UsingGenerator own_numbers(generator);
  // A second team of OpenMP threads would fight the training thread's for the cores.
  const OnOneThread alone;
  const AsNewThread fresh;
  work();
  return generator.get_state() != before;
}

}  // namespace retape::detail
