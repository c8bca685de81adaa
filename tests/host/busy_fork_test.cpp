// A fork while other threads are at work.

#include <thread>

#include "model.h"
#include "process.h"
#include "skip.h"
#include "support/check.h"

namespace retape::testing {
namespace {

void skip_unless_malloc_survives_fork() {
  skip_if(has_address_sanitizer,
          "AddressSanitizer's allocator stays locked in a child if another thread was inside it");
}

TEST_CASE("a child finds no lock held by the threads that were computing") {
  skip_unless_malloc_survives_fork();
  set_num_threads(2);
  const Tensor shared = ones({200, 200}, {.requires_grad = true});
  const auto takes_every_lock = [&](int64_t size) {
    cpu::empty_cache();
    (shared * 2).sum().backward();
    return !registered_ops().empty() && multiplies_in_openblas(size) &&
           convolves_in_onednn(size, 4);
  };
  std::vector<std::jthread> busy;
  for (int i = 0; i < 3; ++i) {
    busy.emplace_back([&](const std::stop_token& stop) {
      for (int64_t turn = 0; !stop.stop_requested(); ++turn) {
        if (!takes_every_lock(20 + turn % 100)) FAIL_CHECK("a product in the parent is wrong");
      }
    });
  }
  for (int round = 0; round < 40; ++round) {
    REQUIRE(failure_in_child([&] { return takes_every_lock(100); }) == "");
  }
}

TEST_CASE("a child finishes an epoch that its parent was prefetching") {
  skip_unless_malloc_survives_fork();
  data::DataLoader loader(data::TensorDataset({arange(20)}), {.batch_size = 2, .prefetch = 3});
  auto batches = loader.begin();
  const auto finishes = [&] {
    std::vector<Tensor> seen;
    for (; batches != loader.end(); ++batches) seen.push_back((*batches)[0]);
    for (const data::Batch& batch : loader) seen.push_back(batch[0]);
    return equal(cat(seen), arange(40) % 20);
  };
  CHECK(failure_in_child(finishes) == "");
  CHECK(finishes());
}

}  // namespace
}  // namespace retape::testing
