#include "retape/data/batch_plan.h"

#include "retape/autograd/thread_state.h"
#include "retape/core/philox.h"
#include "retape/core/thread_scopes.h"
#include "retape/ops/random.h"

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

uint64_t draw_loader_seed(Generator& generator) {
  const GeneratorState state = generator.reserve(1);
  return derived_seed(state.seed, state.offset);
}

std::vector<int64_t> shuffled_order(int64_t size, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> order;
  work_on_batch(seed, epoch, -1,
                [&] { order = randperm(size, {.device = Device()}).to_vector<int64_t>(); });
  return order;
}

void work_on_batch(uint64_t seed, int64_t epoch, int64_t batch, FunctionRef<void()> work) {
  Generator generator(derived_seed(derived_seed(seed, epoch), batch));
  const UsingGenerator own_numbers(generator);
  // A second team of OpenMP threads would fight the training thread's for the cores.
  const OnOneThread alone;
  const AsNewThread fresh;
  work();
}

}  // namespace retape::detail
