// The schedules whose rates rise as well as fall.

#include <algorithm>
#include <cmath>
#include <utility>

#include "checks.h"
#include "retape/io/detail/saved_numbers.h"
#include "retape/optim/lr_scheduler.h"
#include "scheduled_settings.h"

namespace retape::optim {
namespace {

using detail::base_lr_of;

void check_has_momentum(const char* schedule, const Optimizer& optimizer) {
  const ParamGroup& group = optimizer.param_groups()[0];
  RETAPE_CHECK(group.contains("betas.0") || group.contains("momentum"), ValueError,
               "{}: {} has no momentum to cycle; turn cycle_momentum off", schedule,
               optimizer.name());
}

void set_momentum(Optimizer& optimizer, double momentum) {
  for (ParamGroup& group : optimizer.param_groups()) {
    group.set(group.contains("betas.0") ? "betas.0" : "momentum", momentum);
  }
}

}  // namespace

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
  if (options.cycle_momentum) check_has_momentum("OneCycleLR", optimizer);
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
  set_momentum(optimizer(), detail::one_cycle(0, epoch, total_steps_, options_).momentum);
}

CyclicLR::CyclicLR(Optimizer& optimizer, double base_lr, double max_lr,
                   const CyclicLROptions& options)
    : CyclicLR(optimizer, std::vector(optimizer.param_groups().size(), base_lr),
               std::vector(optimizer.param_groups().size(), max_lr), options) {}

CyclicLR::CyclicLR(Optimizer& optimizer, std::vector<double> base_lrs, std::vector<double> max_lrs,
                   CyclicLROptions options)
    : LRScheduler(optimizer), max_lrs_(std::move(max_lrs)), options_(std::move(options)) {
  RETAPE_CHECK(base_lrs.size() == base_lrs_.size() && max_lrs_.size() == base_lrs_.size(),
               ValueError,
               "CyclicLR: expected a base_lr and a max_lr for each of {} groups, got {} and {}",
               base_lrs_.size(), base_lrs.size(), max_lrs_.size());
  if (options_.cycle_momentum) check_has_momentum("CyclicLR", optimizer);
  base_lrs_ = std::move(base_lrs);
  start();
}

double CyclicLR::next_lr(size_t group, int64_t epoch, double /*lr*/) const {
  const double peak = max_lrs_[group < max_lrs_.size() ? group : 0];
  return detail::cyclic(base_lrs_[group], peak, epoch, options_).lr;
}

void CyclicLR::take_new_groups() {
  base_lrs_.resize(optimizer().param_groups().size(), base_lrs_[0]);
}

void CyclicLR::move_to(int64_t epoch) {
  LRScheduler::move_to(epoch);
  if (options_.cycle_momentum)
    set_momentum(optimizer(), detail::cyclic(0, 0, epoch, options_).momentum);
}

CosineAnnealingWarmRestarts::CosineAnnealingWarmRestarts(
    Optimizer& optimizer, int64_t t_0, const CosineAnnealingWarmRestartsOptions& options)
    : LRScheduler(optimizer), t_0_(t_0), options_(options) {
  start();
}

detail::RestartPeriod CosineAnnealingWarmRestarts::period_at(double epoch) const {
  return detail::RestartPeriod::at(epoch, t_0_, options_.t_mult);
}

double CosineAnnealingWarmRestarts::next_lr(size_t group, int64_t epoch, double /*lr*/) const {
  return period_at(static_cast<double>(epoch) + fraction_).lr(base_lrs_[group], options_.eta_min);
}

void CosineAnnealingWarmRestarts::step(double epoch) {
  period_at(epoch);  // throws before anything changes
  fraction_ = epoch - std::floor(epoch);
  step_to(static_cast<int64_t>(epoch));
}

StateDict CosineAnnealingWarmRestarts::state_dict() const {
  const auto [elapsed, length] =
      period_at(static_cast<double>(std::max<int64_t>(last_epoch_, 0)) + fraction_);
  StateDict saved = LRScheduler::state_dict();
  saved.set("T_cur", detail::as_saved(elapsed));
  saved.set("T_i", detail::as_saved(length));
  return saved;
}

void CosineAnnealingWarmRestarts::load_state_dict(const StateDict& saved) {
  const char* name = "CosineAnnealingWarmRestarts";
  const double elapsed = detail::saved_number(name, saved, "T_cur");
  detail::check_setting(name, "T_cur", elapsed, Setting::any);
  LRScheduler::load_state_dict(saved);
  fraction_ = elapsed - std::floor(elapsed);
}

}  // namespace retape::optim
