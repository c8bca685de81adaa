#include <algorithm>
#include <atomic>
#include <thread>

#include "retape/data/data_loader.h"
#include "retape/data/sample_order.h"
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
  DataLoader loader(numbers(20), {.batch_size = 3, .shuffle = true});
  const auto shuffled = [&](uint64_t seed) {
    manual_seed(seed);
    return one_epoch(loader);
  };
  const Values first = shuffled(1);
  const GeneratorState between = default_generator().get_state();
  const Values second = one_epoch(loader);
  CHECK(sorted(first) == values(arange(20)));
  CHECK(second != first);
  CHECK(shuffled(1) == first);
  CHECK(shuffled(2) != first);

  DataLoader restarted(numbers(20), {.batch_size = 3, .shuffle = true});
  default_generator().set_state(between);
  CHECK(one_epoch(restarted) == second);
}

TEST_CASE("an explicit seed gives the orders that it always has") {
  DataLoader loader(numbers(6), {.batch_size = 4, .shuffle = true, .seed = 7});
  CHECK(values((*loader.begin())[0]) == Values{3, 0, 1, 4});
  manual_seed(1);
  CHECK(one_epoch(loader) == Values{5, 1, 3, 4, 0, 2});
  DataLoader loaded(numbers(6), {.batch_size = 4, .shuffle = true});
  loaded.load_state_dict(loader.state_dict());
  CHECK(loaded.epoch() == 1);
  CHECK(one_epoch(loaded) == Values{2, 3, 1, 0, 4, 5});
}

TEST_CASE("a random order is randperm's, and takes as many numbers") {
  for (const int64_t size : {0, 1, 2, 7, 8192, 70001}) {
    Generator ours(size);
    Generator theirs(size);
    std::vector<int64_t> order(size);
    detail::fill_random_order(order, ours);
    CHECK((order == randperm(size, {.generator = &theirs, .device = "cpu"}).to_vector<int64_t>()));
    CHECK(ours.get_state() == theirs.get_state());
  }
}

TEST_CASE("a loader that does not shuffle keeps no list of its samples") {
  const auto sample = [](int64_t index) { return Sample{tensor(index)}; };
  DataLoader loader(Computed(int64_t{1} << 50, sample), {.batch_size = 2});
  CHECK(values((*++loader.begin())[0]) == Values{2, 3});
}

TEST_CASE("without shuffling, only a loop that draws moves the generator") {
  const GeneratorState before = default_generator().get_state();
  DataLoader plain(numbers(4), {.batch_size = 2});
  one_epoch(plain);
  CHECK(default_generator().get_state() == before);

  const auto noise = [](const Batch& b) { return Batch{rand_like(b[0])}; };
  DataLoader noisy(numbers(4), {.batch_size = 2, .prefetch = 1, .transform = noise});
  DataLoader twin(numbers(4), {.batch_size = 2, .transform = noise});
  const Values first = one_epoch(noisy);
  CHECK(one_epoch(noisy) != first);
  default_generator().set_state(before);
  CHECK(one_epoch(twin) == first);
  const DataLoader::Iterator a = noisy.begin();
  const DataLoader::Iterator b = twin.begin();
  CHECK(values((*a)[0]) != values((*b)[0]));
}

TEST_CASE("a look at one batch is no epoch, and each look sees another") {
  for (const int64_t batch_size : {10, 30}) {
    for (const std::optional<uint64_t> seed : {std::optional<uint64_t>(), {7}}) {
      DataLoader loader(numbers(30), {.batch_size = batch_size, .shuffle = true, .seed = seed});
      const Values first = values((*loader.begin())[0]);
      CHECK(values((*loader.begin())[0]) != first);
      CHECK(loader.epoch() == 0);
      CHECK(sorted(one_epoch(loader)) == values(arange(30)));
      CHECK(loader.epoch() == 1);
    }
  }
}

TEST_CASE("a look at one batch does not use up a loaded position") {
  DataLoader loader(numbers(10), {.batch_size = 2, .shuffle = true});
  auto batches = loader.begin();
  DataLoader loaded(numbers(10), {.batch_size = 2, .shuffle = true});
  loaded.load_state_dict(loader.state_dict());
  std::vector<Tensor> rest;
  while (++batches != loader.end()) rest.push_back((*batches)[0]);
  CHECK_SAME((*loaded.begin())[0], rest[0]);
  CHECK(one_epoch(loaded) == values(cat(rest)));
}

TEST_CASE("the last batch of a loaded epoch stays after a look, and goes after training") {
  DataLoader loader(numbers(4), {.batch_size = 2});
  auto batches = loader.begin();
  for (const bool trains : {false, true}) {
    DataLoader loaded(numbers(4), {.batch_size = 2});
    loaded.load_state_dict(loader.state_dict());
    {
      const auto last = loaded.begin();
      if (trains) ones({}, {.requires_grad = true}).sin().backward();
    }
    CHECK(loaded.epoch() == (trains ? 1 : 0));
    CHECK(one_epoch(loaded) == values(arange(trains ? 0 : 2, 4)));
  }

  ++batches;
  DataLoader at_end(numbers(4), {.batch_size = 2});
  at_end.load_state_dict(loader.state_dict());
  CHECK_ERROR(IndexError, "no more batches", *at_end.begin());
}

TEST_CASE("a position saved for another subset is refused") {
  const auto loader_of = [](std::vector<int64_t> outer) {
    return DataLoader(Subset(Subset(numbers(9), std::move(outer)), {0, 1}));
  };
  const StateDict saved = loader_of({4, 5, 6}).state_dict();
  CHECK_NOTHROW(loader_of({4, 5, 6}).load_state_dict(saved));
  CHECK_ERROR(ValueError, "another subset", loader_of({4, 7, 6}).load_state_dict(saved));
  CHECK_ERROR(ValueError, "another subset", DataLoader(numbers(2)).load_state_dict(saved));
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
  for (const int64_t batch_size : {2, 4}) {
    DataLoader loader(numbers(4), {.batch_size = batch_size});
    int taken = 0;
    for ([[maybe_unused]] const Batch& batch : loader) {
      if (++taken == loader.size()) break;
    }
    DataLoader resumed(numbers(4), {.batch_size = batch_size});
    resumed.load_state_dict(loader.state_dict());
    CHECK(resumed.epoch() == 1);
    CHECK(one_epoch(resumed) == Values{0, 1, 2, 3});
  }
}

}  // namespace
}  // namespace retape
