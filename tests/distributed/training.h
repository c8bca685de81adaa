#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "retape/data/data_loader.h"
#include "retape/nn/conv.h"
#include "retape/nn/data_parallel.h"
#include "retape/nn/linear.h"
#include "retape/optim/adam.h"
#include "retape/tensor.h"
#include "retape/train/checkpoint.h"

namespace retape::testing {

struct SmallNet : nn::Module {
  explicit SmallNet(int64_t width = 8) : hidden(3 * 4 * 4, width), head(width, 3) { to(float64); }

  void members(nn::Visitor& v) override {
    v("conv", conv);
    v("hidden", hidden);
    v("head", head);
  }

  Tensor loss(const data::Batch& batch) {
    return cross_entropy(head(hidden(conv(batch[0]).tanh().flatten(1)).tanh()), batch[1]);
  }

  nn::Conv2d conv{2, 3, 3, {.padding = 1}};
  nn::Linear hidden;
  nn::Linear head;
};

/// The same on every rank.
inline data::TensorDataset small_dataset(int64_t size) {
  Generator generator(1);
  const Tensor images = empty({size, 2, 4, 4}, {.dtype = float64});
  images.normal_(0, 1, {.generator = &generator});
  return data::TensorDataset({images, arange(size) % 3});
}

enum class Way : uint8_t { as_one_process, in_parallel };

/// Batches of 13 divide among no number of ranks, and the fifth and last has only one sample.
struct Training {
  explicit Training(Way way)
      : net(seeded_net(way == Way::in_parallel ? distributed::rank() : 0)),
        loader(small_dataset(53),
               {.batch_size = 13, .shuffle = true, .shard = way == Way::in_parallel}),
        checkpoint({.local = way == Way::as_one_process}) {
    if (way == Way::in_parallel)
      parallel.emplace(net, nn::DataParallelOptions{.bucket_bytes = 200});
    checkpoint.add("model", net).add("optimizer", adam).add("loader", loader).add("steps", steps);
  }

  static SmallNet seeded_net(int seed) {
    manual_seed(seed);
    return SmallNet();
  }

  void run_until(int64_t last_step) {
    while (steps < last_step) {
      // A new loop would begin the next epoch, were the position not loaded.
      loader.load_state_dict(loader.state_dict());
      for (const data::Batch& batch : loader) {
        adam.zero_grad();
        const Tensor loss = net.loss(batch);
        parallel ? parallel->backward(loss, batch[0].size(0)) : loss.backward();
        adam.step();
        if (++steps == last_step) break;
      }
    }
  }

  SmallNet net;
  data::DataLoader loader;
  optim::Adam adam{net.parameters(), {.lr = 1e-2}};
  std::optional<nn::DataParallel> parallel;
  int64_t steps = 0;
  train::Checkpoint checkpoint;
};

/// The greatest difference between two models' parameters; infinite if one is NaN.
inline double distance(const nn::Module& a, const nn::Module& b) {
  const std::vector<Tensor> ours = a.parameters();
  const std::vector<Tensor> theirs = b.parameters();
  double greatest = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto gap = (ours[i] - theirs[i]).abs().max().item<double>();
    greatest = std::isnan(gap) ? HUGE_VAL : std::max(greatest, gap);
  }
  return greatest;
}

}  // namespace retape::testing
