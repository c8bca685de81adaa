#include "retape/data/batch_plan.h"

#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/philox.h"
#include "retape/core/thread_scopes.h"

namespace retape::detail {
namespace {

/// A seed that is unrelated to those of other numbers. It takes the last half of its block, which
/// keeps it apart from the first number that a generator draws there.
uint64_t derived_seed(uint64_t seed, uint64_t number) {
  const kernels::PhiloxBlock block = kernels::philox(seed, number);
  return uint64_t{block.words[3]} << 32 | block.words[2];
}

/// The state of a new thread, but for the count that orders the nodes.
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

}  // namespace

void LoaderPosition::begin_loop(Generator& generator, bool shuffles) {
  if (has_begun) {
    // A look at one batch is no epoch, and does not use up a position that was just loaded.
    const bool was_look = batch - first_batch <= 1;
    if (was_look && was_loaded && !is_spent) {
      batch = first_batch;
      was_loaded = false;
    } else {
      end_epoch();
      if (was_look) --epoch;
    }
  }
  if (!has_seed) {
    // A loop that needs no chance leaves the generator alone, so that validating, before or after
    // a checkpoint is saved, does not change the training.
    const GeneratorState state = generator.reserve(shuffles ? 1 : 0);
    seed = derived_seed(state.seed, state.offset);
    has_seed = true;
  }
  owns_seed = shuffles || keeps_seed;
  first_batch = batch;
  passes = passes_begun();
  has_begun = true;
}

void LoaderPosition::hand_out(int64_t number, bool drew, Generator& generator) {
  batch = number + 1;
  // At every such batch, since a resumed loop cannot know what the earlier ones did.
  if (drew && !owns_seed) generator.reserve(1);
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
    is_spent = true;
  } else if (was_loaded && batch == first_batch + 1 && passes == passes_begun()) {
    // Nothing was learnt from the one batch that the loaded epoch had left, so this was a look.
    batch = first_batch;
    has_begun = was_loaded = false;
  } else {
    end_epoch();
  }
}

LoaderPosition LoaderPosition::to_save() const {
  LoaderPosition saved = *this;
  if (is_spent) saved.end_epoch();
  return saved;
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
