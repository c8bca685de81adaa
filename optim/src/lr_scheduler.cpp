#include "retape/optim/lr_scheduler.h"

#include <algorithm>

#include "checks.h"
#include "retape/io/detail/saved_numbers.h"
#include "scheduled_settings.h"

namespace retape::optim {
namespace {

using detail::as_saved;
using detail::ScheduledSettings;

constexpr const char* steps_schedule = "steps a schedule; do that outside the function";

std::string child_prefix(size_t position) { return fmt::format("_schedulers.{}.", position); }

double base_lr_of(const ParamGroup& group) {
  return group.get(group.contains("initial_lr") ? "initial_lr" : "lr");
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer) : optimizer_(&optimizer) {
  for (const ParamGroup& group : optimizer.param_groups()) base_lrs_.push_back(base_lr_of(group));
  ScheduledSettings(optimizer).note_new_schedule();
}

LRScheduler::~LRScheduler() = default;

void LRScheduler::step() {
  detail::note_host_effect(steps_schedule);
  take_new_groups();
  move_to(last_epoch_ + 1);
  ScheduledSettings(*optimizer_).note_step();
}

void LRScheduler::take_new_groups() {
  for (const ParamGroup& group : optimizer_->param_groups().subspan(base_lrs_.size())) {
    base_lrs_.push_back(base_lr_of(group));
  }
}

std::vector<double> LRScheduler::get_last_lr() const {
  std::vector<double> rates;
  for (const ParamGroup& group : optimizer_->param_groups()) rates.push_back(group.lr());
  return rates;
}

void LRScheduler::move_to(int64_t epoch) {
  std::vector<double> rates = get_last_lr();
  for (size_t g = 0; g < rates.size(); ++g) {
    rates[g] = next_lr(g, epoch, rates[g]);
    detail::check_setting("LRScheduler", "the new lr", rates[g]);
  }
  for (size_t g = 0; g < rates.size(); ++g) {
    ParamGroup& group = optimizer_->param_groups()[g];
    group.set_default({"initial_lr", base_lrs_[g]});
    group.set_lr(rates[g]);
  }
  last_epoch_ = epoch;
}

StateDict LRScheduler::state_dict() const {
  StateDict saved = {{"last_epoch", as_saved(last_epoch_)}};
  for (size_t g = 0; g < base_lrs_.size(); ++g) {
    saved.set(fmt::format("base_lrs.{}", g), as_saved(base_lrs_[g]));
  }
  ScheduledSettings(*optimizer_).save_to(saved);
  return saved;
}

void LRScheduler::load_state_dict(const StateDict& saved) {
  // PyTorch saves -1 for a schedule in a SequentialLR that has not started yet.
  const int64_t epoch = detail::saved_integer("LRScheduler", saved, "last_epoch", -1);
  const auto count = static_cast<size_t>(saved.under("base_lrs.").size());
  // The saved schedule has no base rate for a group that was added after its last step.
  const size_t groups = optimizer_->param_groups().size();
  RETAPE_CHECK(count > 0 && count <= groups, ValueError,
               "LRScheduler: it has {} groups, but the saved state has {}", groups, count);
  std::vector<double> rates;
  for (size_t g = 0; g < count; ++g) {
    rates.push_back(detail::saved_number("LRScheduler", saved, fmt::format("base_lrs.{}", g)));
  }
  ScheduledSettings(*optimizer_).restore_from(saved);
  base_lrs_ = std::move(rates);
  last_epoch_ = epoch;
}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const StepLROptions& options)
    : LRScheduler(optimizer), step_size_(step_size), options_(options) {
  start();
}

double StepLR::next_lr(size_t /*group*/, int64_t epoch, double lr) const {
  return detail::step_lr(lr, epoch, step_size_, options_);
}

LinearLR::LinearLR(Optimizer& optimizer, const LinearLROptions& options)
    : LRScheduler(optimizer), options_(options) {
  start();
}

double LinearLR::next_lr(size_t /*group*/, int64_t epoch, double lr) const {
  return detail::linear_lr(lr, epoch, options_);
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                                     const CosineAnnealingLROptions& options)
    : LRScheduler(optimizer), t_max_(t_max), options_(options) {
  start();
}

double CosineAnnealingLR::next_lr(size_t group, int64_t epoch, double lr) const {
  return detail::cosine_lr(lr, base_lrs()[group], epoch, t_max_, options_);
}

LambdaLR::LambdaLR(Optimizer& optimizer, Callback<double(int64_t)> factor)
    : LRScheduler(optimizer), factor_(std::move(factor)) {
  RETAPE_CHECK(factor_, ValueError, "LambdaLR: the function is empty");
  start();
}

double LambdaLR::next_lr(size_t group, int64_t epoch, double /*lr*/) const {
  return base_lrs()[group] * factor_(epoch);
}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
                       const OneCycleLROptions& options)
    : OneCycleLR(optimizer, std::vector(optimizer.param_groups().size(), max_lr), total_steps,
                 options) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, std::vector<double> max_lrs, int64_t total_steps,
                       const OneCycleLROptions& options)
    : LRScheduler(optimizer),
      max_lrs_(std::move(max_lrs)),
      total_steps_(total_steps),
      options_(options) {
  RETAPE_CHECK(max_lrs_.size() == base_lrs().size(), ValueError,
               "OneCycleLR: expected a max_lr for each of {} groups, got {}", base_lrs().size(),
               max_lrs_.size());
  const ParamGroup& group = optimizer.param_groups()[0];
  RETAPE_CHECK(!options.cycle_momentum || group.contains("betas.0") || group.contains("momentum"),
               ValueError, "OneCycleLR: {} has no momentum to cycle; turn cycle_momentum off",
               optimizer.name());
  start();
  // The cycle computes its own base rates, and later schedules start from those.
  for (size_t g = 0; g < max_lrs_.size(); ++g) {
    base_lrs_[g] = max_lrs_[g] / options.div_factor;
    optimizer.param_groups()[g].set("initial_lr", base_lrs_[g]);
  }
}

void OneCycleLR::take_new_groups() {
  const auto groups = optimizer().param_groups();
  if (base_lrs_.size() == groups.size()) return;
  const bool has_one_peak = std::ranges::count(max_lrs_, max_lrs_[0]) == std::ssize(max_lrs_);
  for (size_t g = base_lrs_.size(); g < groups.size(); ++g) {
    if (g >= max_lrs_.size()) {
      // The peak is made a setting of the group, so that it is saved with the optimiser.
      groups[g].set_default({"max_lr", has_one_peak ? max_lrs_[0] : base_lr_of(groups[g])});
    }
    base_lrs_.push_back(max_lr(g) / options_.div_factor);
    groups[g].set_default({"initial_lr", base_lrs_[g]});
  }
}

double OneCycleLR::max_lr(size_t group) const {
  if (group < max_lrs_.size()) return max_lrs_[group];
  // The group lacks max_lr if the schedule was loaded and the optimiser was not.
  const ParamGroup& later = optimizer().param_groups()[group];
  return later.contains("max_lr") ? later.get("max_lr") : base_lrs_[group] * options_.div_factor;
}

double OneCycleLR::next_lr(size_t group, int64_t epoch, double /*lr*/) const {
  return detail::one_cycle(max_lr(group), epoch, total_steps_, options_).lr;
}

void OneCycleLR::move_to(int64_t epoch) {
  LRScheduler::move_to(epoch);
  if (!options_.cycle_momentum) return;
  const double momentum = detail::one_cycle(0, epoch, total_steps_, options_).momentum;
  for (ParamGroup& group : optimizer().param_groups()) {
    group.set(group.contains("betas.0") ? "betas.0" : "momentum", momentum);
  }
}

SequentialLR::SequentialLR(Optimizer& optimizer, std::vector<OwnedScheduler> schedulers,
                           std::vector<int64_t> milestones)
    : LRScheduler(optimizer),
      schedulers_(std::move(schedulers)),
      milestones_(std::move(milestones)) {
  RETAPE_CHECK(schedulers_.size() == milestones_.size() + 1, ValueError,
               "SequentialLR: it needs one schedule more than milestones, got {} and {}",
               schedulers_.size(), milestones_.size());
  RETAPE_CHECK(std::ranges::is_sorted(milestones_) && (milestones_.empty() || milestones_[0] >= 0),
               ValueError, "SequentialLR: the milestones must rise from 0 or more");
  for (const OwnedScheduler& scheduler : schedulers_) {
    RETAPE_CHECK(scheduler->optimizer_ == &optimizer, ValueError,
                 "SequentialLR: its schedules must be for its optimiser");
  }
  for (const OwnedScheduler& scheduler : schedulers_) scheduler->take_new_groups();
  start();
}

void SequentialLR::take_new_groups() {
  for (const OwnedScheduler& scheduler : schedulers_) scheduler->take_new_groups();
  LRScheduler::take_new_groups();
}

double SequentialLR::next_lr(size_t /*group*/, int64_t /*epoch*/, double lr) const { return lr; }

void SequentialLR::move_to(int64_t epoch) {
  const auto turn = std::ranges::upper_bound(milestones_, epoch) - milestones_.begin();
  const OwnedScheduler& scheduler = schedulers_[turn];
  const int64_t own_epoch = epoch - (turn > 0 ? milestones_[turn - 1] : 0);
  for (size_t g = 0; own_epoch == 0 && g < base_lrs_.size(); ++g) {
    optimizer().param_groups()[g].set_lr(scheduler->base_lrs_[g]);
  }
  scheduler->move_to(own_epoch);
  last_epoch_ = epoch;
}

StateDict SequentialLR::state_dict() const {
  StateDict saved = {{"last_epoch", as_saved(last_epoch_)}};
  for (size_t i = 0; i < schedulers_.size(); ++i) {
    saved.merge(schedulers_[i]->state_dict(), child_prefix(i));
  }
  ScheduledSettings(optimizer()).save_to(saved);
  return saved;
}

void SequentialLR::load_state_dict(const StateDict& saved) {
  const int64_t epoch = detail::saved_integer("SequentialLR", saved, "last_epoch", -1);
  RETAPE_CHECK(saved.under(child_prefix(schedulers_.size())).empty(), ValueError,
               "SequentialLR: the saved state has more schedules than its {}", schedulers_.size());
  const auto load = [&](const StateDict& state) {
    for (size_t i = 0; i < schedulers_.size(); ++i) {
      schedulers_[i]->load_state_dict(state.under(child_prefix(i)));
    }
    ScheduledSettings(optimizer()).restore_from(state);
  };
  const StateDict before = state_dict();
  try {
    load(saved);
  } catch (...) {
    load(before);
    throw;
  }
  last_epoch_ = epoch;
}

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options)
    : optimizer_(&optimizer), options_(options), plateau_(detail::Plateau::start(options)) {}

void ReduceLROnPlateau::step(double metric) {
  detail::note_host_effect(steps_schedule);
  ++last_epoch_;
  ScheduledSettings(*optimizer_).note_step();
  if (!plateau_.observe(metric, options_)) return;
  for (ParamGroup& group : optimizer_->param_groups()) {
    group.set_lr(detail::Plateau::reduced(group.lr(), options_));
  }
}

StateDict ReduceLROnPlateau::state_dict() const {
  StateDict saved = {{"last_epoch", as_saved(last_epoch_)},
                     {"best", as_saved(plateau_.best)},
                     {"num_bad_epochs", as_saved(plateau_.num_bad_epochs)},
                     {"cooldown_counter", as_saved(plateau_.cooldown_counter)}};
  ScheduledSettings(*optimizer_).save_to(saved);
  return saved;
}

void ReduceLROnPlateau::load_state_dict(const StateDict& saved) {
  const char* name = "ReduceLROnPlateau";
  const detail::Plateau plateau = {detail::saved_number(name, saved, "best"),
                                   detail::saved_integer(name, saved, "num_bad_epochs"),
                                   detail::saved_integer(name, saved, "cooldown_counter")};
  const int64_t epoch = detail::saved_integer(name, saved, "last_epoch");
  ScheduledSettings(*optimizer_).restore_from(saved);
  last_epoch_ = epoch;
  plateau_ = plateau;
}

}  // namespace retape::optim
