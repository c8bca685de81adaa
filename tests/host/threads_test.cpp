// The host's threads. The preset `thread` runs these under ThreadSanitizer.

#include <atomic>
#include <latch>
#include <thread>

#include "model.h"
#include "support/check.h"

namespace retape::testing {
namespace {

constexpr int eight = 8;

/// ThreadSanitizer cannot follow libgomp.
struct OneKernelThread {
  OneKernelThread() { set_num_threads(1); }
};

/// What `work(0)` to `work(7)` return, when all start at once.
template <class Work>
std::vector<Tensor> on_eight_threads(const Work& work) {
  std::vector<Tensor> results(eight);
  std::latch start(eight);
  std::vector<std::jthread> threads;
  for (int i = 0; i < eight; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      results[i] = work(i);
    });
  }
  threads.clear();
  return results;
}

Tensor gradients(Net& net) {
  std::vector<Tensor> all;
  for (const Tensor& parameter : net.parameters()) all.push_back(parameter.grad().flatten());
  return cat(all);
}

// It comes first, while no plugin is loaded.
TEST_CASE_FIXTURE(OneKernelThread, "eight threads make the first call") {
  on_eight_threads([](int i) {
    CHECK(!registered_ops().empty());
    CHECK(multiplies_in_openblas(20 + i));
    CHECK(convolves_in_onednn(8 + i / 2));
    return Tensor();
  });
}

TEST_CASE_FIXTURE(OneKernelThread, "eight threads each train a model as one would alone") {
  for (const DType dtype : {float32, float64}) {
    std::vector<Net> nets;
    for (int i = 0; i < eight; ++i) nets.push_back(seeded_net(dtype));
    const auto size = [](int i) { return BatchSize{4 + i / 2, 16, 16}; };
    const auto trained = on_eight_threads([&](int i) { return train(nets[i], size(i)); });
    for (int i = 0; i < eight; ++i) CHECK_SAME(trained[i], train_seeded_net(size(i), dtype));
  }
}

TEST_CASE_FIXTURE(OneKernelThread, "eight threads share a model for inference") {
  Net net = seeded_net();
  net.eval();
  const Tensor images = batch_of(small)[0];
  const auto answers = on_eight_threads([&](int i) {
    const GradMode mode(i % 2 == 0);
    Tensor sum = zeros({});
    for (int round = 0; round < 20; ++round) sum = maximum(sum, net.forward(images).exp());
    return sum;
  });
  for (const Tensor& answer : answers) CHECK_SAME(answer, net.forward(images).exp());
}

TEST_CASE_FIXTURE(OneKernelThread, "eight threads run backward into shared parameters") {
  constexpr int rounds = 10;
  Net net = seeded_net(float64);
  net.eval();
  const data::Batch batch = batch_of(small, float64);
  net.loss(batch).backward();
  const Tensor once = gradients(net);
  net.zero_grad();

  std::atomic<int> hook_calls = 0;
  net.head.weight.register_hook([&](const Tensor& /*grad*/) { ++hook_calls; });
  on_eight_threads([&](int /*i*/) {
    for (int round = 0; round < rounds; ++round) net.loss(batch).backward();
    return Tensor();
  });
  CHECK(hook_calls == eight * rounds);
  CHECK_CLOSE(gradients(net), once * eight * rounds, {1e-12, 1e-12});
}

TEST_CASE_FIXTURE(OneKernelThread, "eight threads use a new leaf, and a stale view, at once") {
  for (int round = 0; round < 20; ++round) {
    const Tensor leaf = ones({4}, {.requires_grad = true});
    on_eight_threads([&](int i) {
      (leaf * i).sum().backward();
      return Tensor();
    });
    CHECK_SAME(leaf.grad(), full({4}, 28.0));

    const Tensor root = leaf * 2;
    const Tensor view = root.narrow(0, 0, 2);
    root.mul_(3);
    const auto grads = on_eight_threads(
        [&](int /*i*/) { return autograd::grad({view.sum()}, {leaf}, {.retain_graph = true})[0]; });
    for (const Tensor& grad : grads) CHECK_SAME(grad, tensor({6.0, 6.0, 0.0, 0.0}));
  }
}

TEST_CASE_FIXTURE(OneKernelThread, "a tape is run and freed after its thread has ended") {
  const Tensor leaf = ones({100, 200}, {.requires_grad = true});
  auto losses = on_eight_threads([&](int i) { return (leaf * i).square().sum(); });
  on_eight_threads([&](int i) {
    std::exchange(losses[eight - 1 - i], {}).backward();
    return Tensor();
  });
  CHECK_SAME(leaf.grad(), full({100, 200}, 2.0 * 140));
}

TEST_CASE_FIXTURE(OneKernelThread, "the last of eight running threads frees a shared tensor") {
  std::atomic<int> releases = 0;
  const auto count = [](void* counter) { ++*static_cast<std::atomic<int>*>(counter); };
  float values[eight] = {};
  std::vector<Tensor> parts =
      from_blob(values, {eight}, {.deleter = count, .context = &releases}).unbind(0);
  on_eight_threads([&](int i) { return std::exchange(parts[i], {}).fill_(i).clone(); });
  CHECK(releases == 1);
  CHECK(values[eight - 1] == eight - 1);
}

TEST_CASE_FIXTURE(OneKernelThread, "threads that draw from one generator get different numbers") {
  manual_seed(3);
  const Tensor drawn = cat(on_eight_threads([](int /*i*/) { return rand({64}); }));
  manual_seed(3);
  std::vector<Tensor> in_turn;
  for (int i = 0; i < eight; ++i) in_turn.push_back(rand({64}));
  CHECK_SAME(drawn.sort().values, cat(in_turn).sort().values);
}

TEST_CASE_FIXTURE(OneKernelThread, "eight prefetching loaders share a dataset") {
  const data::SharedDataset dataset = data::TensorDataset(batch_of({50, 8, 8}));
  const auto jitter = [](const data::Batch& batch) {
    return data::Batch{batch[0] + rand_like(batch[0])};
  };
  const auto seen_with = [&](int prefetch) {
    data::DataLoader loader(
        dataset,
        {.batch_size = 4, .shuffle = true, .seed = 5, .prefetch = prefetch, .transform = jitter});
    std::vector<Tensor> seen{(*loader.begin())[0]};  // leaves the first epoch early
    for (const data::Batch& batch : loader) seen.push_back(batch[0]);
    return cat(seen);
  };
  for (const Tensor& seen : on_eight_threads([&](int i) { return seen_with(1 + i); })) {
    CHECK_SAME(seen, seen_with(0));
  }
}

TEST_CASE_FIXTURE(OneKernelThread, "the caches are emptied while other threads train") {
  std::vector<Net> nets;
  for (int i = 0; i < eight; ++i) nets.push_back(seeded_net());
  const std::jthread emptier([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (cpu::memory_cached() + cpu::primitives_cached() > 0) cpu::empty_cache();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  const auto trained = on_eight_threads([&](int i) {
    CHECK(convolves_in_onednn());
    return train(nets[i], small);
  });
  for (const Tensor& parameters : trained) CHECK_SAME(parameters, train_seeded_net(small));
}

}  // namespace
}  // namespace retape::testing
