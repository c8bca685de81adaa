#include "retape/optim/grad_scaler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "gradients.h"
#include "retape/autograd/grad_mode.h"
#include "retape/io/detail/saved_numbers.h"
#include "retape/ops/creation.h"

namespace retape {
namespace detail {
namespace {

/// The scale multiplies in float32, so it must be a normal number there.
bool is_usable(double scale) {
  return scale >= std::numeric_limits<float>::min() && scale <= std::numeric_limits<float>::max();
}

double rounded(double scale) { return static_cast<float>(scale); }

}  // namespace

void LossScale::check() const {
  RETAPE_CHECK(is_usable(scale), ValueError,
               "GradScaler: the scale must be positive and fit float32, got {}", scale);
  RETAPE_CHECK(growth_factor > 1, ValueError, "GradScaler: growth_factor must be above 1, got {}",
               growth_factor);
  RETAPE_CHECK(backoff_factor > 0 && backoff_factor < 1, ValueError,
               "GradScaler: backoff_factor must be between 0 and 1, got {}", backoff_factor);
  RETAPE_CHECK(growth_interval > 0, ValueError,
               "GradScaler: growth_interval must be at least 1, got {}", growth_interval);
}

Tensor LossScale::times(const Tensor& loss) const {
  // As a tensor it widens a 0-d float16 loss, which would otherwise overflow.
  return loss.mul(full({}, scale, {.dtype = float32, .device = loss.device()}));
}

bool LossScale::unscale(const std::vector<Tensor>& parameters) const {
  const NoGrad off;
  const std::vector<Tensor> grads = gradients_of(parameters);
  for (const Tensor& grad : grads) {
    RETAPE_CHECK(grad.dtype() != float16, DTypeError,
                 "GradScaler: a float16 gradient would underflow when it is unscaled; keep the "
                 "parameters in float32 and use autocast");
  }
  for (const Tensor& grad : grads) grad.mul_(1 / rounded(scale));
  return std::isfinite(total_norm(grads, INFINITY).item<double>());
}

void LossScale::advance(bool was_finite) {
  const bool grows = was_finite && growth_tracker >= growth_interval - 1;
  growth_tracker = was_finite && !grows ? growth_tracker + 1 : 0;
  const double next = rounded(scale) * (grows ? growth_factor : was_finite ? 1 : backoff_factor);
  if (is_usable(next)) scale = rounded(next);
}

}  // namespace detail

namespace amp {

GradScaler::GradScaler(const GradScalerOptions& options)
    : enabled_(options.enabled),
      state_{options.init_scale, options.growth_factor, options.backoff_factor,
             options.growth_interval, 0} {
  state_.check();
}

Tensor GradScaler::scale(const Tensor& loss) const { return enabled_ ? state_.times(loss) : loss; }

GradScaler::Unscaled* GradScaler::find(const optim::Optimizer& optimizer) {
  const auto found = std::ranges::find(this_iteration_, &optimizer, &Unscaled::optimizer);
  return found == this_iteration_.end() ? nullptr : &*found;
}

void GradScaler::unscale_(optim::Optimizer& optimizer) {
  if (!enabled_) return;
  RETAPE_CHECK(!find(optimizer), ValueError,
               "GradScaler: this optimiser's gradients are unscaled already; call update() first");
  this_iteration_.push_back({&optimizer, state_.unscale(optimizer.parameters()), false});
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  if (!enabled_) {
    optimizer.step();
    return true;
  }
  if (!find(optimizer)) unscale_(optimizer);
  Unscaled& record = *find(optimizer);
  RETAPE_CHECK(!record.has_stepped, ValueError,
               "GradScaler: this optimiser has stepped already; call update() first");
  if (record.is_finite) optimizer.step();
  record.has_stepped = true;
  return record.is_finite;
}

void GradScaler::update() {
  if (!enabled_) return;
  RETAPE_CHECK(!this_iteration_.empty(), ValueError,
               "GradScaler: update() comes after step(optimizer)");
  state_.advance(std::ranges::all_of(this_iteration_, &Unscaled::is_finite));
  this_iteration_.clear();
}

void GradScaler::update(double new_scale) {
  detail::LossScale next = state_;
  next.scale = new_scale;
  next.check();
  state_ = next;
  this_iteration_.clear();
}

StateDict GradScaler::state_dict() const {
  if (!enabled_) return {};
  return {{"scale", detail::as_saved(state_.scale)},
          {"growth_factor", detail::as_saved(state_.growth_factor)},
          {"backoff_factor", detail::as_saved(state_.backoff_factor)},
          {"growth_interval", detail::as_saved(state_.growth_interval)},
          {"_growth_tracker", detail::as_saved(state_.growth_tracker)}};
}

void GradScaler::load_state_dict(const StateDict& saved) {
  if (!enabled_) return;
  RETAPE_CHECK(!saved.empty(), ValueError,
               "GradScaler: the saved state is empty, as that of a disabled scaler is");
  const detail::LossScale next = {detail::saved_number("GradScaler", saved, "scale"),
                                  detail::saved_number("GradScaler", saved, "growth_factor"),
                                  detail::saved_number("GradScaler", saved, "backoff_factor"),
                                  detail::saved_integer("GradScaler", saved, "growth_interval"),
                                  detail::saved_integer("GradScaler", saved, "_growth_tracker")};
  next.check();
  state_ = next;
}

}  // namespace amp
}  // namespace retape
