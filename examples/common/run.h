#pragma once

#include <retape/data/data_loader.h>
#include <retape/train/checkpoint.h>
#include <retape/train/metrics_log.h>
#include <retape/train/progress_bar.h>

#include <cstdint>
#include <optional>
#include <string>

#include "common/flags.h"

namespace example {

/// Prints on rank 0 alone.
void say(const std::string& line);

/// The options of every example that trains.
struct RunSettings {
  void add_to(Flags& flags);

  std::string program;
  int64_t epochs = 1;
  int64_t batch_size = 1;
  uint64_t seed = 0;
  retape::Device device = "cpu";
  std::string checkpoint = {};
  std::string resume = {};
  std::string curves = {};
};

/// What surrounds a training loop: its progress bar, its log, its checkpoints and Ctrl-C.
///
///     Run run(settings, loader, "images");
///     run.checkpoint.add("model", model).add("optimizer", adam);
///     while (run.begin_epoch()) {
///       for (const rt::data::Batch& batch : loader) run.end_step(train_on(batch));
///       run.end_epoch("accuracy", test());
///     }
class Run {
 public:
  /// `model_options` spells out the program's own options that a resumed run must share with the
  /// saved one. It throws if the checkpoint would replace a file that the run does not resume from.
  Run(RunSettings settings, retape::data::DataLoader& loader, std::string unit,
      const std::string& model_options = "");

  /// False when all epochs are done. The first call resumes, if that is asked for.
  bool begin_epoch();
  /// After Ctrl-C it saves and throws cli::Interrupted. Under mpirun the loss that it logs is the
  /// mean over all ranks' samples.
  void end_step(const retape::Tensor& loss, int64_t samples = 1);
  /// Prints the epoch's summary, with a figure from the test data, and saves.
  void end_epoch(const std::string& metric, double value);

  /// The value that end_epoch was last given for a metric.
  double last(const std::string& metric) const { return log_[metric + "/test"].values.back(); }

  retape::train::Checkpoint checkpoint;

 private:
  int64_t steps_done() const;
  int64_t samples_done() const;
  void save(const std::string& path) const;

  RunSettings settings_;
  retape::data::DataLoader& loader_;
  std::string unit_;
  std::string title_;
  retape::train::MetricsLog log_;
  std::optional<retape::train::ProgressBar> bar_;
  int64_t samples_shown_ = 0;
};

}  // namespace example
