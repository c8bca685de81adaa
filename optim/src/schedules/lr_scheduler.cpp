#include "retape/optim/lr_scheduler.h"

#include <algorithm>

#include "checks.h"
#include "retape/io/detail/saved_numbers.h"
#include "scheduled_settings.h"

namespace retape::optim {
namespace {

using detail::as_saved;
using detail::base_lr_of;
using detail::ScheduledSettings;

constexpr const char* steps_schedule = "steps a schedule; do that outside the function";

std::string child_prefix(size_t position) { return fmt::format("_schedulers.{}.", position); }

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer) : optimizer_(&optimizer) {
  for (const ParamGroup& group : optimizer.param_groups()) base_lrs_.push_back(base_lr_of(group));
  ScheduledSettings(optimizer).note_new_schedule();
}

LRScheduler::~LRScheduler() = default;

void LRScheduler::step() { step_to(last_epoch_ + 1); }

void LRScheduler::step_to(int64_t epoch) {
  detail::note_host_effect(steps_schedule);
  take_new_groups();
  move_to(epoch);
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

MultiStepLR::MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones,
                         const MultiStepLROptions& options)
    : LRScheduler(optimizer), milestones_(std::move(milestones)), options_(options) {
  start();
}

double MultiStepLR::next_lr(size_t /*group*/, int64_t epoch, double lr) const {
  return detail::multi_step_lr(lr, epoch, milestones_, options_);
}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LRScheduler(optimizer), gamma_(gamma) {
  start();
}

double ExponentialLR::next_lr(size_t /*group*/, int64_t epoch, double lr) const {
  return detail::exponential_lr(lr, epoch, gamma_);
}

ConstantLR::ConstantLR(Optimizer& optimizer, const ConstantLROptions& options)
    : LRScheduler(optimizer), options_(options) {
  start();
}

double ConstantLR::next_lr(size_t group, int64_t epoch, double lr) const {
  return detail::constant_lr(lr, base_lrs()[group], epoch, options_);
}

PolynomialLR::PolynomialLR(Optimizer& optimizer, const PolynomialLROptions& options)
    : LRScheduler(optimizer), options_(options) {
  start();
}

double PolynomialLR::next_lr(size_t /*group*/, int64_t epoch, double lr) const {
  return detail::polynomial_lr(lr, epoch, options_);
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
