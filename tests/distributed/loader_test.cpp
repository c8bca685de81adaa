#include "retape/data/data_loader.h"
#include "retape/distributed.h"
#include "support/check.h"

namespace retape::data {
namespace {

using namespace testing;
using distributed::all_gather;
using distributed::rank;
using distributed::world_size;

TensorDataset numbered(int64_t size) { return TensorDataset({arange(size), zeros({size, 3})}); }

TEST_CASE("the shards of each batch are, in the order of the ranks, the batch of one process") {
  for (const int64_t prefetch : {0, 2}) {
    DataLoader whole(numbered(15), {.batch_size = 7, .shuffle = true, .seed = 5});
    DataLoader own(numbered(15), {.batch_size = 7,
                                  .shuffle = true,
                                  .seed = 5 + rank(),
                                  .prefetch = prefetch,
                                  .shard = true});
    CHECK(own.size() == 3);
    for (int epoch = 0; epoch < 2; ++epoch) {
      DataLoader::Iterator shard = own.begin();
      for (const Batch& batch : whole) {
        const int64_t size = (*shard)[0].size(0);
        const Tensor sizes = all_gather(full({}, size));
        CHECK(sizes.sum().item<int64_t>() == batch[0].size(0));
        CHECK((sizes[0] - sizes.min()).item<int64_t>() <= 1);
        const auto start = sizes.slice(0, 0, rank()).sum().item<int64_t>();
        CHECK_SAME((*shard)[0], batch[0].slice(0, start, start + size));
        CHECK_SAME((*shard)[1], zeros({size, 3}));
        ++shard;
      }
      CHECK((shard == own.end()));
    }
  }
}

TEST_CASE("each shard's transform has random numbers of its own") {
  const auto noise = [](const Batch&) { return Batch{rand({1}, {.dtype = float64})}; };
  DataLoader loader(numbered(12), {.batch_size = 4, .transform = noise, .shard = true});
  std::vector<Tensor> drawn;
  for (const Batch& batch : loader) drawn.push_back(all_gather(batch[0]).flatten());
  const Tensor all = cat(drawn);
  CHECK((all.unsqueeze(1) == all).sum().item<int64_t>() == 3 * world_size());
}

TEST_CASE("each epoch has the order that rank 0's generator gives") {
  DataLoader own(numbered(24), {.batch_size = 12, .shuffle = true, .shard = true});
  DataLoader whole(numbered(24), {.batch_size = 12, .shuffle = true});
  for (const int seed : {1, 2}) {
    manual_seed(seed + 10 * rank());
    const Tensor joined = all_gather((*own.begin())[0]).flatten();
    manual_seed(seed);
    CHECK_SAME(joined, (*whole.begin())[0]);
  }
}

TEST_CASE("ranks must shard the same batches") {
  if (world_size() == 1) return;
  CHECK_ERROR(DistributedError, "rank 1 to a new DataLoader of 11 samples",
              DataLoader(numbered(10 + rank()), {.shard = true}));
  CHECK_ERROR(DistributedError, "different subsets",
              DataLoader(Subset(numbered(10), {9, rank()}), {.shard = true}));
}

TEST_CASE("the ranks shard a sampler's batches, unless their samplers differ") {
  DataLoader own(numbered(8), {.batch_size = 8, .shard = true, .sampler = random_sampler(8)});
  const Tensor seen = (*own.begin())[0].bincount({}, {.minlength = 8});
  distributed::all_reduce(seen);
  CHECK_SAME(seen, ones_like(seen));

  if (world_size() == 1) return;
  DataLoader apart(numbered(8), {.shard = true, .sampler = subset_random_sampler(full(1, rank()))});
  CHECK_ERROR(DistributedError, "chose different samples", apart.begin());
}

}  // namespace
}  // namespace retape::data
