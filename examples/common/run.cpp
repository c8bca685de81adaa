#include "common/run.h"

#include <retape/distributed.h>
#include <retape/ops/creation.h>

#include <algorithm>
#include <cstdio>

#include "common/interrupt.h"
#include "common/outputs.h"

namespace rt = retape;

namespace example {
namespace {

constexpr const char* train_loss = "loss/train";
constexpr int64_t steps_in_shown_loss = 100;

/// A part that holds nothing but the options that the run was started with.
rt::train::CheckpointPart options_part(const std::string& options) {
  const auto save = [options] {
    rt::StateDict state;
    state.set_metadata("text", options);
    return state;
  };
  const auto check = [options](const rt::StateDict& saved) {
    const std::string theirs = saved.metadata("text").value_or("");
    RETAPE_CHECK(theirs == options, ValueError, "the checkpoint is of \"{}\", and this is \"{}\"",
                 theirs, options);
  };
  return {save, check, check};
}

struct StepOutcome {
  double loss;
  bool is_interrupted;
};

/// A signal reaches the ranks at different steps, and they must stop at the same one.
StepOutcome outcome_on_all_ranks(const rt::Tensor& loss, int64_t samples) {
  const auto count = static_cast<double>(samples);
  const rt::Tensor sums =
      rt::tensor({samples > 0 ? loss.item<double>() * count : 0, count, is_interrupted() ? 1.0 : 0},
                 {.dtype = rt::float64, .device = "cpu"});
  rt::distributed::all_reduce(sums);
  const double* sum = sums.data_ptr<double>();
  return {sum[0] / sum[1], sum[2] > 0};
}

/// Where Ctrl-C saves without --checkpoint: a name that no other run has taken. Rank 0 chooses,
/// since it alone sees the files.
std::string spare_checkpoint(const RunSettings& settings) {
  const auto name = [&](int64_t number) {
    return settings.program + (number == 1 ? "" : fmt::format("-{}", number)) + ".checkpoint";
  };
  int64_t number = 1;
  while (would_overwrite(name(number), settings.resume)) ++number;
  const rt::Tensor chosen = rt::tensor(number, {.device = "cpu"});
  rt::distributed::broadcast(chosen);
  return name(chosen.item<int64_t>());
}

}  // namespace

void say(const std::string& line) {
  if (rt::distributed::rank() == 0) fmt::print("{}\n", line);
}

void RunSettings::add_to(Flags& flags) {
  flags.add("--epochs N", epochs, "passes over the training data");
  flags.add("--batch-size N", batch_size, "samples a step");
  flags.add("--seed N", seed, "decides the first weights and all other chance");
  flags.add("--device NAME", device, "cpu, cuda or cuda:N");
  flags.add("--checkpoint FILE", checkpoint, "saves there after each epoch and on Ctrl-C");
  flags.add("--resume FILE", resume, "goes on from a checkpoint");
  flags.add("--curves FILE", curves, "writes the losses as a table (.csv) or a plot (.svg)");
}

Run::Run(RunSettings settings, rt::data::DataLoader& loader, std::string unit,
         const std::string& model_options)
    : settings_(std::move(settings)), loader_(loader), unit_(std::move(unit)) {
  const std::string& curves = settings_.curves;
  if (!curves.empty() && !curves.ends_with(".csv") && !curves.ends_with(".svg")) {
    throw UsageError(fmt::format(R"(--curves takes a .csv or .svg file, got "{}")", curves));
  }
  if (rt::distributed::rank() == 0) {
    check_can_create(curves);
    check_can_create(settings_.checkpoint);
    RETAPE_CHECK(!would_overwrite(settings_.checkpoint, settings_.resume), IoError,
                 "{0} already exists; to go on from it, use --resume {0}; otherwise remove it, or "
                 "give --checkpoint another name",
                 settings_.checkpoint);
  }
  checkpoint.add("options",
                 options_part(fmt::format("{} --epochs {} --batch-size {}{}{}", settings_.program,
                                          settings_.epochs, settings_.batch_size,
                                          model_options.empty() ? "" : " ", model_options)));
  checkpoint.add("loader", loader_).add("log", log_);
}

int64_t Run::steps_done() const {
  return loader_.epoch() * loader_.size() + loader_.batches_done();
}

int64_t Run::samples_done() const {
  return std::min(loader_.batches_done() * settings_.batch_size, loader_.dataset().size());
}

bool Run::begin_epoch() {
  if (title_.empty()) {
    if (!settings_.resume.empty()) {
      checkpoint.load(settings_.resume);
      say(fmt::format("resuming after step {}", steps_done()));
      if (!settings_.curves.empty()) log_.save(settings_.curves);
    }
    catch_interrupts();
  }
  if (loader_.epoch() >= settings_.epochs) {
    stop_catching_interrupts();
    return false;
  }
  std::fflush(stdout);
  title_ = fmt::format("epoch {}/{}", loader_.epoch() + 1, settings_.epochs);
  samples_shown_ = samples_done();
  const int64_t samples = loader_.dataset().size();
  bar_.emplace(samples, rt::train::ProgressBarOptions{
                            .title = title_,
                            .unit = unit_,
                            .initial = samples_shown_,
                            .later = (settings_.epochs - loader_.epoch() - 1) * samples});
  return true;
}

void Run::end_step(const rt::Tensor& loss, int64_t samples) {
  const StepOutcome outcome = outcome_on_all_ranks(loss, samples);
  log_.add(train_loss, steps_done(), outcome.loss);
  bar_->advance(samples_done() - samples_shown_,
                fmt::format("loss {:.4f}", log_.recent_mean(train_loss, steps_in_shown_loss)));
  samples_shown_ = samples_done();
  if (!outcome.is_interrupted) return;

  const std::string path =
      settings_.checkpoint.empty() ? spare_checkpoint(settings_) : settings_.checkpoint;
  save(path);
  throw cli::Interrupted(
      fmt::format("stopped after step {}; to go on, add --resume {}", steps_done(), path));
}

void Run::end_epoch(const std::string& metric, double value) {
  log_.add(metric + "/test", steps_done(), value);
  bar_->clear();
  say(fmt::format("{}  loss {:.4f}  {:.0f} {}/s  {:.1f} s  test {} {:.4f}", title_,
                  log_.recent_mean(train_loss, loader_.size()), bar_->rate(), unit_,
                  bar_->seconds(), metric, value));
  std::fflush(stdout);
  save(settings_.checkpoint);
}

void Run::save(const std::string& path) const {
  if (!path.empty()) checkpoint.save(path);
  if (!settings_.curves.empty()) log_.save(settings_.curves);
}

}  // namespace example
