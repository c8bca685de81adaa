// Samplers, joined datasets, streams and several prefetching threads.

#include <atomic>
#include <latch>

#include "retape/data/data_loader.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using namespace data;

TensorDataset counting(int64_t first, int64_t end) { return TensorDataset({arange(first, end)}); }

/// Up to `limit` batches of the next loop.
std::vector<Values> batches_from(DataLoader& loader, size_t limit = SIZE_MAX) {
  std::vector<Values> all;
  for (const Batch& batch : loader) {
    all.push_back(values(batch[0]));
    if (all.size() == limit) break;
  }
  return all;
}

/// A second loader that resumes after two batches gives the rest of the first one's epoch.
void check_resumes(FunctionRef<DataLoader()> make) {
  DataLoader whole = make();
  DataLoader first = make();
  DataLoader second = make();
  std::vector<Values> joined = batches_from(first, 2);
  second.load_state_dict(first.state_dict());
  for (const Values& batch : batches_from(second)) joined.push_back(batch);
  CHECK(joined.size() > 2);
  CHECK(joined == batches_from(whole));
  CHECK(batches_from(second) == batches_from(whole));
}

TEST_CASE("the random samplers draw what they promise") {
  manual_seed(0);
  const Tensor rounds = random_sampler(5, {.num_samples = 12}).draw();
  CHECK(values(rounds.slice(0, 0, 10).view({2, 5}).sort().values) ==
        Values{0, 1, 2, 3, 4, 0, 1, 2, 3, 4});
  CHECK(rounds.size(0) == 12);
  const Tensor again = random_sampler(50, {.replacement = true}).draw();
  CHECK(again.unique().values.size(0) < 50);
  CHECK(values(subset_random_sampler(tensor({9, 2, 7})).draw().sort().values) == Values{2, 7, 9});

  const Tensor weights = tensor({1.0, 0.0, 3.0});
  const Values counts =
      values(weighted_random_sampler(weights, {.num_samples = 40000}).draw().bincount());
  CHECK(counts[1] == 0);
  CHECK(std::abs(counts[0] - 10000) < 450);  // five standard deviations
  const Sampler once = weighted_random_sampler(weights, {.replacement = false, .num_samples = 2});
  CHECK(values(once.draw().sort().values) == Values{0, 2});

  CHECK_ERROR(ValueError, "without replacement",
              weighted_random_sampler(weights, {.replacement = false}));
  CHECK_ERROR(ValueError, "at least 0", weighted_random_sampler(tensor({1.0, -1.0})));
  CHECK_ERROR(ValueError, "at least one sample", random_sampler(0));
  CHECK_ERROR(DTypeError, "must be integers", subset_random_sampler(weights));
}

TEST_CASE("a loader follows its sampler, anew in each epoch, and resumes") {
  const Sampler backwards{5, [] { return arange(5).flip(0); }};
  DataLoader loader(counting(10, 15), {.batch_size = 2, .sampler = backwards});
  CHECK(batches_from(loader) == std::vector<Values>{{14, 13}, {12, 11}, {10}});
  DataLoader dropping(counting(10, 15), {.batch_sampler = batch_sampler(backwards, 2, true)});
  CHECK(dropping.size() == 2);
  CHECK(batches_from(dropping) == std::vector<Values>{{14, 13}, {12, 11}});

  DataLoader unseeded(counting(0, 30), {.batch_size = 30, .sampler = random_sampler(30)});
  CHECK(batches_from(unseeded) != batches_from(unseeded));
  check_resumes([] {
    return DataLoader(counting(0, 9), {.batch_size = 2,
                                       .seed = 1,
                                       .prefetch = 2,
                                       .sampler = weighted_random_sampler(arange(1, 10))});
  });
}

TEST_CASE("a sampler that does not fit is refused") {
  const auto first_batch = [](const DataLoaderOptions& options) {
    DataLoader(counting(0, 3), options).begin();
  };
  CHECK_ERROR(IndexError, "chose sample -1",
              first_batch({.sampler = subset_random_sampler(tensor({-1}))}));
  CHECK_ERROR(ValueError, "drew 2 samples",
              first_batch({.sampler = {3, [] { return arange(2); }}}));
  CHECK_ERROR(ValueError, "cannot shuffle",
              first_batch({.shuffle = true, .sampler = random_sampler(3)}));

  int64_t shift = 0;
  DataLoader drifting(counting(0, 9), {.sampler = {9, [&] { return arange(9).roll(++shift); }}});
  batches_from(drifting, 3);
  drifting.load_state_dict(drifting.state_dict());
  CHECK_ERROR(ValueError, "another order", drifting.begin());
}

TEST_CASE("a ConcatDataset takes each sample through its own dataset's get_batch") {
  struct Negated : TensorDataset {
    using TensorDataset::TensorDataset;
    Batch get_batch(std::span<const int64_t> indices) const override {
      return {-TensorDataset::get_batch(indices)[0]};
    }
  };
  const ConcatDataset joined({counting(1, 3), counting(0, 0), Negated({arange(3, 6)})});
  CHECK(joined.size() == 5);
  CHECK(values(joined.get(2)[0]) == Values{3});
  CHECK(values(joined.get_batch(std::vector<int64_t>{4, 0, 2, 1})[0]) == Values{-5, 1, -3, 2});
  CHECK_ERROR(IndexError, "out of range", joined.get(5));
  const ConcatDataset mixed({counting(0, 1), TensorDataset({zeros(1)})});
  CHECK_ERROR(ShapeError, "from another", mixed.get_batch(std::vector<int64_t>{0, 1}));
}

/// The numbers below 7, each with noise of the given size.
struct NoisyStream : IterableDataset {
  explicit NoisyStream(double noise) : noise(noise) {}
  Callback<Sample()> open() const override {
    return [this, next = 0]() mutable {
      return next < 7 ? Sample{noise * rand({}) + next++} : Sample();
    };
  }

  double noise;
};

TEST_CASE("a stream is batched, prefetched and resumed") {
  for (const int64_t prefetch : {0, 3}) {
    DataLoader loader(NoisyStream(0), {.batch_size = 3, .prefetch = prefetch});
    for (int epoch = 1; epoch <= 2; ++epoch) {
      CHECK(batches_from(loader) == std::vector<Values>{{0, 1, 2}, {3, 4, 5}, {6}});
      CHECK(loader.epoch() == epoch);
    }
    DataLoader dropping(NoisyStream(0), {.batch_size = 3, .drop_last = true, .prefetch = prefetch});
    CHECK(batches_from(dropping).size() == 2);
    check_resumes([&] {
      return DataLoader(NoisyStream(1), {.batch_size = 2, .seed = 3, .prefetch = prefetch});
    });
  }
  CHECK_ERROR(ValueError, "no size", DataLoader(NoisyStream(0)).size());
  CHECK_ERROR(ValueError, "its own order", DataLoader(NoisyStream(0), {.shuffle = true}));
}

TEST_CASE("several threads work at once, and give one thread's batches") {
  const auto noisy = [](Batch batch) { return Batch{batch[0] + rand(batch[0].shape())}; };
  DataLoader alone(counting(0, 40),
                   {.batch_size = 3, .shuffle = true, .seed = 2, .transform = noisy});
  std::atomic<int> started = 0;
  std::atomic<int> calls = 0;
  std::latch together(3);
  DataLoader three(counting(0, 40), {.batch_size = 3,
                                     .shuffle = true,
                                     .seed = 2,
                                     .transform =
                                         [&](Batch batch) {
                                           if (calls++ < 3) together.arrive_and_wait();
                                           return noisy(std::move(batch));
                                         },
                                     .prefetch_threads = 3,
                                     .worker_init_fn =
                                         [&](int64_t id) {
                                           const WorkerInfo own = get_worker_info().value();
                                           if (own.id == id && own.num_workers == 3)
                                             started += 1 << id;
                                         }});
  CHECK(batches_from(three) == batches_from(alone));
  CHECK(started == 7);
  CHECK(!get_worker_info());

  DataLoader seeds(
      counting(0, 1),
      {.prefetch = 1, .transform = [](const Batch&) {
         return Batch{full({}, static_cast<int64_t>(get_worker_info().value().seed >> 24))};
       }});
  CHECK(batches_from(seeds) != batches_from(seeds));

  DataLoader failing(counting(0, 4),
                     {.prefetch = 1, .worker_init_fn = [](int64_t) { throw IoError("no file"); }});
  CHECK_ERROR(IoError, "no file", failing.begin());
}

}  // namespace
}  // namespace retape
