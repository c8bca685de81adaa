#include "retape/train/checkpoint.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "retape/data/data_loader.h"
#include "retape/io/files.h"
#include "retape/nn/dropout.h"
#include "retape/nn/linear.h"
#include "retape/nn/sequential.h"
#include "retape/optim/adam.h"
#include "retape/optim/grad_scaler.h"
#include "retape/optim/lr_scheduler.h"
#include "retape/train/metrics_log.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

struct TemporaryFile {
  TemporaryFile() { close(mkstemp(path.data())); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path.c_str()); }

  std::string path = P_tmpdir "/retape-checkpoint-XXXXXX";
};

/// Three epochs of four batches, with every kind of part.
struct Run {
  explicit Run(uint64_t seed, int64_t prefetch = 0)
      : model([&] {
          manual_seed(seed);
          return nn::Sequential(nn::Linear(2, 8), nn::Dropout(0.25), nn::Linear(8, 2));
        }()),
        loader(data::TensorDataset({linspace(-1, 1, 22).view({11, 2})}),
               {.batch_size = 3,
                .shuffle = true,
                .prefetch = prefetch,
                .transform = [](data::Batch b) {
                  return data::Batch{b[0] + randn_like(b[0]), b[0]};
                }}) {
    checkpoint.add("loader", loader).add("model", model).add("optimizer", adam);
    checkpoint.add("schedule", schedule).add("scaler", scaler).add("log", log).add("step", step);
  }

  void train_until(int64_t last_step) {
    for (int64_t epoch = loader.epoch(); epoch < 3; ++epoch) {
      for (const data::Batch& batch : loader) {
        adam.zero_grad();
        const Tensor loss = (model(batch[0]) - batch[1]).square().mean();
        scaler.scale(loss).backward();
        scaler.step(adam);
        scaler.update();
        schedule.step();
        log.add("loss", ++step, loss.item<double>());
        if (step == last_step) return;
      }
      // It is no part of the checkpoint, and must not disturb the training.
      for (const data::Batch& batch : data::DataLoader(data::TensorDataset({ones({2, 2})}))) {
        REQUIRE(batch.size() == 1);
      }
    }
  }

  std::string bytes() const {
    const TemporaryFile file;
    checkpoint.save(file.path);
    return save_to_bytes(load(file.path));
  }

  nn::Sequential model;
  data::DataLoader loader;
  optim::AdamW adam{model.parameters()};
  optim::OneCycleLR schedule{adam, 0.1, 12};
  amp::GradScaler scaler{{.growth_interval = 5}};
  train::MetricsLog log;
  int64_t step = 0;
  train::Checkpoint checkpoint;
};

TEST_CASE("a resumed run has the bits of one that never stopped") {
  Run unbroken(1);
  unbroken.train_until(12);
  const std::string expected = unbroken.bytes();
  for (const int64_t stop : {1, 4, 5, 6}) {
    const TemporaryFile file;
    Run first(1, 2);
    first.train_until(stop);
    first.checkpoint.save(file.path);
    Run second(2, 2);
    second.checkpoint.load(file.path);
    second.train_until(12);
    CHECK(second.log.to_csv() == unbroken.log.to_csv());
    CHECK((second.bytes() == expected));
  }
}

TEST_CASE("a checkpoint that cannot be loaded changes nothing") {
  const TemporaryFile file;
  Run other(1);
  other.train_until(6);
  other.checkpoint.save(file.path);
  const StateDict sound = load(file.path);

  Run run(2);
  run.train_until(2);
  const std::string before = run.bytes();
  const auto load_after = [&](FunctionRef<void(StateDict&)> change) {
    StateDict changed = sound;
    change(changed);
    save(changed, file.path);
    run.checkpoint.load(file.path);
  };
  const auto load_with = [&](const char* key, const char* text) {
    load_after([&](StateDict& state) { state.set_metadata(key, text); });
  };
  CHECK_ERROR(ValueError, R"(step: the saved state lacks "value")",
              load_after([](StateDict& state) { state.erase("step.value"); }));
  CHECK_ERROR(ValueError, "saved with 5",
              load_after([](StateDict& state) { state.set("loader.batch_size", tensor(5)); }));
  CHECK_ERROR(IoError, "not a training checkpoint",
              load_after([](StateDict& state) { state = state.under("model."); }));
  CHECK_ERROR(IoError, "of version 3, and this retape reads up to version 2",
              load_with("retape-checkpoint", "3"));
  CHECK_ERROR(IoError, "no version", load_with("retape-checkpoint", "1x"));
  CHECK_ERROR(IoError, R"(no part named "loader", only generator)",
              load_with("retape-parts", "generator"));
  CHECK((run.bytes() == before));
  // Its loop was left early, so the next is a new epoch.
  run.loader.begin();
  CHECK(run.loader.epoch() == 1);
}

TEST_CASE("a checkpoint loads the parts that it is asked for") {
  const TemporaryFile file;
  Generator generator(UINT64_MAX);
  double best = -inf;
  int64_t count = -3;
  train::Checkpoint().add("noise", generator).add("best", best).add("count", count).save(file.path);
  generator.manual_seed(0);
  best = 0;
  train::Checkpoint checkpoint;
  checkpoint.add("noise", generator).add("best", best).load(file.path);
  CHECK(generator.initial_seed() == UINT64_MAX);
  CHECK(best == -inf);
  CHECK_ERROR(ValueError, "already", checkpoint.add("generator", generator));
  CHECK_ERROR(ValueError, "letters", checkpoint.add("a.b", count));
}

// The file is Run(1) after six steps. It must never be written again.
TEST_CASE("a checkpoint of version 1 opens") {
  Run run(2);
  run.checkpoint.load(RETAPE_TESTS "/train/fixtures/checkpoint_v1.safetensors");
  CHECK(run.step == 6);
  CHECK(run.loader.epoch() == 1);
  CHECK(run.loader.batches_done() == 2);
  CHECK(run.scaler.get_scale() == 131072);
  CHECK(default_generator().initial_seed() == 1);
  run.train_until(12);
  CHECK_CLOSE(tensor(run.log["loss"].values).slice(0, 5),
              tensor(Values{0.452634, 0.363343, 0.466155, 0.843025, 0.724439, 0.299630, 0.106362}),
              {1e-4, 0});
}

// The file is Run(1) after its first epoch. It must never be written again.
TEST_CASE("a checkpoint of version 1 from between epochs keeps its orders, also when saved again") {
  Run run(2);
  run.checkpoint.load(RETAPE_TESTS "/train/fixtures/checkpoint_v1_between_epochs.safetensors");
  run.train_until(7);
  const TemporaryFile file;
  run.checkpoint.save(file.path);
  Run later(3);
  later.checkpoint.load(file.path);
  later.train_until(12);
  CHECK_CLOSE(tensor(later.log["loss"].values).slice(0, 4),
              tensor(Values{0.198134, 0.452634, 0.363343, 0.466155, 0.843025, 0.724439, 0.299630,
                            0.106362}),
              {1e-4, 0});
}

}  // namespace
}  // namespace retape
