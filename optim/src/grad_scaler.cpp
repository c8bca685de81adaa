#include "retape/optim/grad_scaler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "gradients.h"
#include "retape/autograd/grad_mode.h"
#include "retape/core/cuda.h"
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

LossScaler::Unscaled* record_of(LossScaler& scaler, uintptr_t optimizer) {
  const auto found =
      std::ranges::find(scaler.this_iteration, optimizer, &LossScaler::Unscaled::optimizer);
  return found == scaler.this_iteration.end() ? nullptr : &*found;
}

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
  RETAPE_CHECK(!cuda::is_capturing(), DeviceError,
               "GradScaler: a graph would freeze the scale; multiply the loss by a tensor instead, "
               "and fill that with get_scale() before each replay");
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

void LossScaler::unscale(uintptr_t optimizer, FunctionRef<bool()> divide) {
  RETAPE_CHECK(!record_of(*this, optimizer), ValueError,
               "GradScaler: this optimiser's gradients are unscaled already; call update() first");
  const bool is_finite = divide();
  this_iteration.push_back({optimizer, is_finite, false});
}

bool LossScaler::step(uintptr_t optimizer, FunctionRef<void()> unscale_optimizer,
                      FunctionRef<void()> step_optimizer) {
  if (!record_of(*this, optimizer)) unscale_optimizer();
  RETAPE_CHECK(record_of(*this, optimizer), ValueError,
               "GradScaler: unscale_ left this optimiser's gradients scaled");
  const Unscaled before = *record_of(*this, optimizer);
  RETAPE_CHECK(!before.has_stepped, ValueError,
               "GradScaler: this optimiser has stepped already; call update() first");
  if (before.is_finite) step_optimizer();
  // The record is looked up again, since a user's step may itself have called the scaler.
  if (Unscaled* record = record_of(*this, optimizer)) record->has_stepped = true;
  return before.is_finite;
}

void LossScaler::update(std::optional<double> new_scale) {
  if (new_scale) {
    LossScale next = state;
    next.scale = *new_scale;
    next.check();
    state = next;
  } else {
    RETAPE_CHECK(!this_iteration.empty(), ValueError,
                 "GradScaler: update() comes after step(optimizer)");
    state.advance(std::ranges::all_of(this_iteration, &Unscaled::is_finite));
  }
  this_iteration.clear();
}

}  // namespace detail

namespace amp {

GradScaler::GradScaler(const GradScalerOptions& options)
    : enabled_(options.enabled),
      scaler_{{options.init_scale, options.growth_factor, options.backoff_factor,
               options.growth_interval, 0}} {
  scaler_.state.check();
}

Tensor GradScaler::scale(const Tensor& loss) const {
  if (!enabled_) return loss;
  detail::note_host_effect("scales a loss with a GradScaler");
  return scaler_.state.times(loss);
}

void GradScaler::unscale_(optim::Optimizer& optimizer) {
  if (!enabled_) return;
  scaler_.unscale(reinterpret_cast<uintptr_t>(&optimizer),
                  [&] { return scaler_.state.unscale(optimizer.parameters()); });
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  if (!enabled_) {
    optimizer.step();
    return true;
  }
  return scaler_.step(
      reinterpret_cast<uintptr_t>(&optimizer), [&] { unscale_(optimizer); },
      [&] { optimizer.step(); });
}

void GradScaler::update() {
  if (enabled_) scaler_.update({});
}

void GradScaler::update(double new_scale) { scaler_.update(new_scale); }

StateDict GradScaler::state_dict() const {
  if (!enabled_) return {};
  const detail::LossScale& state = scaler_.state;
  return {{"scale", detail::as_saved(state.scale)},
          {"growth_factor", detail::as_saved(state.growth_factor)},
          {"backoff_factor", detail::as_saved(state.backoff_factor)},
          {"growth_interval", detail::as_saved(state.growth_interval)},
          {"_growth_tracker", detail::as_saved(state.growth_tracker)}};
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
  scaler_.state = next;
}

}  // namespace amp
}  // namespace retape
