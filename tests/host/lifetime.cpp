// Trains before main, after it, and as a thread ends. Prints a digest for comparing two runs.

#include <atomic>
#include <functional>
#include <thread>

#include "model.h"
#include "process.h"

namespace {

using namespace retape::testing;

struct Early {
  Early() noexcept {
    retape::set_num_threads(2);
    expect(learns(), "a static constructor trains");
  }
};

// Made before retape's first use, and so destroyed after whatever that makes.
struct Late {
  ~Late() {
    expect(learns(), "a static destructor trains");
    loss.backward();
    expect(net->head.weight.grad().defined(), "a static tape runs backward");
    may_end = true;
    may_end.notify_one();
    worker.join();
    retape::cpu::empty_cache();
    expect(!retape::registered_ops().empty(), "the registry lasts");
    std::puts("the end was reached");
  }

  std::optional<Net> net;
  retape::Tensor loss;
  std::atomic<bool> may_end = false;
  std::thread worker;
};

struct AtThreadEnd {
  ~AtThreadEnd() { expect(learns(), "a thread_local destructor trains"); }
};

Late late;
const Early early;

}  // namespace

int main() {
  std::thread([] {
    static thread_local const AtThreadEnd at_end;
    train_seeded_net(small);
  }).join();

  const std::string bytes = retape::save_to_bytes({{"", train_seeded_net(large)}});
  fmt::print("{:x}\n", std::hash<std::string>()(bytes));

  late.net = seeded_net();
  late.loss = late.net->loss(batch_of(large));
  // Its primitives are freed after oneDNN's own static objects.
  std::atomic<bool> has_trained = false;
  late.worker = std::thread([&has_trained] {
    expect(learns(), "a thread trains");
    has_trained = true;
    late.may_end.wait(false);
  });
  while (!has_trained) std::this_thread::yield();
}
