#include "retape/optim/lr_rules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "checks.h"

namespace retape::detail {
namespace {

using namespace optim;

void check_count(const char* schedule, const char* name, int64_t count, int64_t least = 1) {
  RETAPE_CHECK(count >= least, ValueError, "{}: {} must be at least {}, got {}", schedule, name,
               least, count);
}

/// Falls from 1 to 0 as `part` goes from 0 to 1.
double half_cosine(double part) { return (1 + std::cos(std::numbers::pi * part)) / 2; }

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

}  // namespace

double step_lr(double lr, int64_t epoch, int64_t step_size, const StepLROptions& options) {
  check_count("StepLR", "step_size", step_size);
  check_setting("StepLR", "gamma", options.gamma);
  return epoch > 0 && epoch % step_size == 0 ? lr * options.gamma : lr;
}

double multi_step_lr(double lr, int64_t epoch, std::span<const int64_t> milestones,
                     const MultiStepLROptions& options) {
  check_setting("MultiStepLR", "gamma", options.gamma);
  return lr * std::pow(options.gamma, std::ranges::count(milestones, epoch));
}

double exponential_lr(double lr, int64_t epoch, double gamma) {
  check_setting("ExponentialLR", "gamma", gamma);
  return epoch > 0 ? lr * gamma : lr;
}

double constant_lr(double lr, double base_lr, int64_t epoch, const ConstantLROptions& options) {
  const auto [factor, total] = options;
  RETAPE_CHECK(factor >= 0 && factor <= 1, ValueError,
               "ConstantLR: factor must be in [0, 1], got {}", factor);
  check_count("ConstantLR", "total_iters", total, 0);
  if (epoch <= 0) return total > 0 ? lr * factor : lr;
  if (epoch != total) return lr;
  return factor > 0 ? lr / factor : base_lr;
}

double polynomial_lr(double lr, int64_t epoch, const PolynomialLROptions& options) {
  const auto [total, power] = options;
  check_count("PolynomialLR", "total_iters", total, 0);
  check_setting("PolynomialLR", "power", power);
  if (epoch <= 0 || epoch > total) return lr;
  return lr * std::pow(ratio(total - epoch, total - epoch + 1), power);
}

double linear_lr(double lr, int64_t epoch, const LinearLROptions& options) {
  const auto [start, end, total] = options;
  RETAPE_CHECK(start > 0 && start <= 1 && end >= 0 && end <= 1, ValueError,
               "LinearLR: start_factor must be in (0, 1] and end_factor in [0, 1], got {} and {}",
               start, end);
  check_count("LinearLR", "total_iters", total, 0);
  if (epoch <= 0) return lr * start;
  if (epoch > total) return lr;
  return lr * std::lerp(start, end, ratio(epoch, total)) /
         std::lerp(start, end, ratio(epoch - 1, total));
}

double cosine_lr(double lr, double base_lr, int64_t epoch, int64_t t_max,
                 const CosineAnnealingLROptions& options) {
  check_count("CosineAnnealingLR", "T_max", t_max);
  check_setting("CosineAnnealingLR", "eta_min", options.eta_min);
  if (epoch <= 0) return lr;
  const double height = half_cosine(ratio(epoch, t_max));
  const double last_height = half_cosine(ratio(epoch - 1, t_max));
  // At the cosine's minimum the ratio below would divide by zero, so the next rate is computed from
  // the base rate.
  if (last_height == 0) return lr + (base_lr - options.eta_min) * height;
  return std::max(0.0, options.eta_min + (lr - options.eta_min) * height / last_height);
}

CyclePoint one_cycle(double max_lr, int64_t step, int64_t total_steps,
                     const OneCycleLROptions& options) {
  check_count("OneCycleLR", "total_steps", total_steps);
  check_setting("OneCycleLR", "max_lr", max_lr);
  check_setting("OneCycleLR", "base_momentum", options.base_momentum, Setting::below_one);
  check_setting("OneCycleLR", "max_momentum", options.max_momentum, Setting::below_one);
  RETAPE_CHECK(options.pct_start >= 0 && options.pct_start <= 1, ValueError,
               "OneCycleLR: pct_start must be in [0, 1], got {}", options.pct_start);
  RETAPE_CHECK(options.div_factor > 0 && options.final_div_factor > 0, ValueError,
               "OneCycleLR: div_factor and final_div_factor must be positive, got {} and {}",
               options.div_factor, options.final_div_factor);
  RETAPE_CHECK(step <= total_steps, ValueError, "OneCycleLR: step {} is beyond its total of {}",
               step, total_steps);

  struct Corner {
    double step;
    CyclePoint point;
  };
  const auto total = static_cast<double>(total_steps);
  const auto now = static_cast<double>(step);
  const Corner start = {0, {max_lr / options.div_factor, options.max_momentum}};
  const Corner peak = {options.pct_start * total - 1, {max_lr, options.base_momentum}};
  const Corner back = {2 * peak.step, start.point};
  const Corner end = {total - 1, {start.point.lr / options.final_div_factor, options.max_momentum}};
  const auto between = [&](const Corner& from, const Corner& to) -> CyclePoint {
    // A phase may have no length, and a straight line must not run on into negative rates.
    const double part = to.step == from.step ? 1 : (now - from.step) / (to.step - from.step);
    const double left =
        options.anneal_strategy == Anneal::cos ? half_cosine(part) : std::max(1 - part, 0.0);
    return {std::lerp(to.point.lr, from.point.lr, left),
            std::lerp(to.point.momentum, from.point.momentum, left)};
  };
  if (now <= peak.step) return between(start, peak);
  if (!options.three_phase) return between(peak, end);
  return now <= back.step ? between(peak, back) : between(back, end);
}

CyclePoint cyclic(double base_lr, double max_lr, int64_t step, const CyclicLROptions& options) {
  const char* name = "CyclicLR";
  const double up = options.step_size_up;
  const double down = options.step_size_down.value_or(up);
  RETAPE_CHECK(
      up > 0 && down >= 0 && std::isfinite(up + down), ValueError,
      "CyclicLR: step_size_up must be positive and step_size_down at least 0, got {} and {}", up,
      down);
  check_setting(name, "base_lr", base_lr);
  check_setting(name, "max_lr", max_lr);
  check_setting(name, "gamma", options.gamma);
  check_setting(name, "base_momentum", options.base_momentum, Setting::below_one);
  check_setting(name, "max_momentum", options.max_momentum, Setting::below_one);

  const auto now = static_cast<double>(step);
  const double done = std::floor(now / (up + down));
  const double within = now - done * (up + down);
  double height = within <= up || down == 0 ? within / up : (up + down - within) / down;
  if (options.scale_fn) {
    const bool by_cycle = options.scale_mode == ScaleMode::cycle;
    height *= options.scale_fn(by_cycle ? static_cast<int64_t>(std::min(done, 0x1p62)) + 1 : step);
  } else if (options.mode != CyclicMode::triangular) {
    height *=
        options.mode == CyclicMode::triangular2 ? std::exp2(-done) : std::pow(options.gamma, now);
  }
  return {std::lerp(base_lr, max_lr, height),
          std::lerp(options.max_momentum, options.base_momentum, height)};
}

RestartPeriod RestartPeriod::at(double epoch, int64_t t_0, int64_t t_mult) {
  const char* name = "CosineAnnealingWarmRestarts";
  check_count(name, "T_0", t_0);
  check_count(name, "T_mult", t_mult);
  check_setting(name, "the epoch", epoch);
  RETAPE_CHECK(epoch <= 0x1p53, ValueError, "{}: the epoch {} is too large", name, epoch);
  RestartPeriod period = {epoch, static_cast<double>(t_0)};
  if (t_mult == 1) period.elapsed = std::fmod(epoch, period.length);
  while (period.elapsed >= period.length) {
    period.elapsed -= period.length;
    period.length *= static_cast<double>(t_mult);
  }
  return period;
}

double RestartPeriod::lr(double base_lr, double eta_min) const {
  check_setting("CosineAnnealingWarmRestarts", "eta_min", eta_min);
  return std::lerp(eta_min, base_lr, half_cosine(elapsed / length));
}

Plateau Plateau::start(const ReduceLROnPlateauOptions& options) {
  const char* name = "ReduceLROnPlateau";
  check_setting(name, "factor", options.factor, Setting::below_one);
  check_setting(name, "threshold", options.threshold, Setting::any);
  check_setting(name, "min_lr", options.min_lr);
  check_setting(name, "eps", options.eps);
  check_count(name, "patience", options.patience, 0);
  check_count(name, "cooldown", options.cooldown, 0);
  return {options.mode == PlateauMode::min ? INFINITY : -INFINITY, 0, 0};
}

double Plateau::reduced(double lr, const ReduceLROnPlateauOptions& options) {
  const double lower = std::max(lr * options.factor, options.min_lr);
  return lr - lower > options.eps ? lower : lr;
}

bool Plateau::observe(double metric, const ReduceLROnPlateauOptions& options) {
  const bool falls = options.mode == PlateauMode::min;
  const double margin = falls ? -options.threshold : options.threshold;
  const double bar =
      options.threshold_mode == ThresholdMode::rel ? best * (1 + margin) : best + margin;
  const bool improves = falls ? metric < bar : metric > bar;
  if (improves) best = metric;
  const bool is_cooling = cooldown_counter > 0;
  if (is_cooling) --cooldown_counter;
  if (improves || is_cooling) {
    num_bad_epochs = 0;
    return false;
  }
  if (num_bad_epochs < options.patience) {
    ++num_bad_epochs;
    return false;
  }
  num_bad_epochs = 0;
  cooldown_counter = options.cooldown;
  return true;
}

}  // namespace retape::detail
