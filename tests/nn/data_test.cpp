#include <algorithm>
#include <atomic>
#include <thread>

#include "retape/data/data_loader.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using namespace data;

TensorDataset numbers(int64_t count) { return TensorDataset({arange(count, {.dtype = float64})}); }

/// Each sample is what a function makes of its index.
struct Computed : Dataset {
  Computed(int64_t count, Callback<Sample(int64_t)> sample) : count(count), sample(sample) {}
  int64_t size() const override { return count; }
  Sample get(int64_t index) const override { return sample(index); }

  int64_t count;
  Callback<Sample(int64_t)> sample;
};

Values one_epoch(DataLoader& loader) {
  Values seen;
  for (const Batch& batch : loader) {
    for (const double value : values(batch[0])) seen.push_back(value);
  }
  return seen;
}

Values sorted(Values all) {
  std::ranges::sort(all);
  return all;
}

DataLoader noisy_loader(int64_t prefetch, uint64_t seed = 7) {
  return DataLoader(numbers(10),
                    {.batch_size = 3,
                     .shuffle = true,
                     .seed = seed,
                     .prefetch = prefetch,
                     .transform = [](Batch b) { return Batch{b[0] + rand_like(b[0])}; }});
}

TEST_CASE("batches come in order, with or without the short last one") {
  DataLoader loader(TensorDataset({arange(5), ones({5, 2})}), {.batch_size = 2});
  CHECK(loader.size() == 3);
  CHECK(one_epoch(loader) == Values{0, 1, 2, 3, 4});
  CHECK((*loader.begin())[1].shape() == Shape{2, 2});
  DataLoader whole(numbers(5), {.batch_size = 2, .drop_last = true});
  CHECK(whole.size() == 2);
  CHECK(one_epoch(whole) == Values{0, 1, 2, 3});
  DataLoader none(numbers(0), {.shuffle = true, .prefetch = 1});
  CHECK(one_epoch(none).empty());
  CHECK(none.epoch() == 1);
}

TEST_CASE("each epoch is another permutation, which the default generator's seed decides") {
  const auto shuffled = [](uint64_t seed) {
    manual_seed(seed);
    return DataLoader(numbers(20), {.batch_size = 3, .shuffle = true});
  };
  DataLoader loader = shuffled(1);
  DataLoader same = shuffled(1);
  DataLoader other = shuffled(2);
  const Values first = one_epoch(loader);
  CHECK(sorted(first) == values(arange(20)));
  CHECK(one_epoch(loader) != first);
  CHECK(one_epoch(same) == first);
  CHECK(one_epoch(other) != first);
}

TEST_CASE("a random transform depends on neither prefetching nor the loop's own draws") {
  DataLoader plain = noisy_loader(0);
  const Values expected = one_epoch(plain);
  CHECK(tensor(expected).frac().round({.decimals = 9}).unique().values.numel() == 10);

  manual_seed(3);
  const Tensor own_draws = rand(4);
  for (const int64_t prefetch : {0, 1, 9}) {
    manual_seed(3);
    std::vector<Tensor> batches;
    std::vector<Tensor> draws;
    for (const Batch& batch : noisy_loader(prefetch)) {
      batches.push_back(batch[0]);
      draws.push_back(rand(4));
    }
    CHECK(values(cat(batches)) == expected);
    CHECK_SAME(draws[0], own_draws);
  }
}

TEST_CASE("prefetching is done on another thread, clear of the loop's grad mode") {
  const NoGrad off;
  for (const int64_t prefetch : {0, 2}) {
    const auto sample = [home = std::this_thread::get_id()](int64_t) {
      return Sample{tensor({std::this_thread::get_id() != home, is_grad_enabled()})};
    };
    DataLoader loader(Computed(1, sample), {.prefetch = prefetch});
    CHECK(values((*loader.begin())[0].flatten()) == Values{prefetch > 0 ? 1.0 : 0.0, 1});
    CHECK(!is_grad_enabled());
  }
}

TEST_CASE("a loaded position goes on with the same batches") {
  for (const int64_t taken : {1, 4}) {
    DataLoader loader = noisy_loader(2);
    one_epoch(loader);
    StateDict saved;
    std::vector<Tensor> rest = {zeros({0}, {.dtype = float64})};
    for (const Batch& batch : loader) {
      if (!saved.empty()) rest.push_back(batch[0]);
      if (loader.batches_done() == taken) saved = loader.state_dict();
    }
    DataLoader loaded = noisy_loader(0, 99);
    loaded.load_state_dict(saved);
    CHECK(loaded.epoch() == 1);
    CHECK(one_epoch(loaded) == values(cat(rest)));
    CHECK(one_epoch(loaded) == one_epoch(loader));
  }
}

TEST_CASE("a position among other batches is refused") {
  DataLoader loader(numbers(10), {.batch_size = 2, .shuffle = true});
  StateDict saved = noisy_loader(0).state_dict();
  CHECK_ERROR(ValueError, "batch_size is 2, but the position was saved with 3",
              loader.load_state_dict(saved));
  saved = loader.state_dict();
  saved.set("batch", tensor(6));
  CHECK_ERROR(ValueError, "an epoch has 5", loader.load_state_dict(saved));
  CHECK(loader.batches_done() == 0);
}

TEST_CASE("an exception reaches the loop at its batch") {
  const auto sample = [](int64_t index) {
    if (index == 5) throw IoError("sample 5 is unreadable");
    return Sample{tensor(index)};
  };
  for (const int64_t prefetch : {0, 4}) {
    DataLoader loader(Computed(9, sample), {.batch_size = 2, .prefetch = prefetch});
    CHECK_ERROR(IoError, "sample 5", one_epoch(loader));
    CHECK(loader.batches_done() == 2);
  }
}

TEST_CASE("leaving a loop stops the thread, and the next loop is a new epoch") {
  std::atomic<int> made = 0;
  DataLoader loader(Computed(1000, [&](int64_t i) { return ++made, Sample{tensor(i)}; }),
                    {.prefetch = 3});
  for (const int epoch : {0, 1}) {
    made = 0;
    for (const Batch& batch : loader) {
      if (batch[0].item<int>() == 1) break;
    }
    CHECK(made <= 2 + 3);
    CHECK(loader.epoch() == epoch);
    CHECK(loader.batches_done() == 2);
  }
}

TEST_CASE("random_split deals every sample once") {
  const std::vector<Subset> parts = random_split(numbers(10), {7, 0, 3});
  DataLoader first(parts[0], {.batch_size = 4});
  Values all = one_epoch(first);
  for (int i = 0; i < 3; ++i) all.push_back(parts[2].get(i)[0].item<double>());
  CHECK(all != values(arange(10)));
  CHECK(sorted(all) == values(arange(10)));
}

TEST_CASE("datasets and loaders refuse what makes no sense") {
  CHECK_ERROR(ShapeError, "got (2,) and (3,)", TensorDataset({ones(2), ones(3)}));
  CHECK_ERROR(ShapeError, "first dim", TensorDataset({ones({})}));
  CHECK_ERROR(IndexError, "index 3", Subset(numbers(3), {3}));
  CHECK_ERROR(ValueError, "add up to the dataset's 3", random_split(numbers(3), {4, -1}));
  CHECK_ERROR(ValueError, "batch_size", DataLoader(numbers(3), {.batch_size = 0}));
  DataLoader ragged(Computed(3, [](int64_t i) { return Sample{ones(i)}; }), {.batch_size = 3});
  CHECK_ERROR(ShapeError, "(1,) in sample 1, but (0,) in sample 0", ragged.begin());
}

TEST_CASE("a loop that takes every batch ends its epoch without asking for the end") {
  DataLoader loader(numbers(4), {.batch_size = 2});
  int taken = 0;
  for ([[maybe_unused]] const Batch& batch : loader) {
    if (++taken == 2) break;
  }
  DataLoader resumed(numbers(4), {.batch_size = 2});
  resumed.load_state_dict(loader.state_dict());
  CHECK(resumed.epoch() == 1);
  CHECK(one_epoch(resumed) == Values{0, 1, 2, 3});
}

}  // namespace
}  // namespace retape
