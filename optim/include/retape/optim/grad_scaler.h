#pragma once

#include <cstdint>
#include <vector>

#include "retape/core/api.h"
#include "retape/optim/optimizer.h"

namespace retape {
namespace amp {

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  int64_t growth_interval = 2000;
  bool enabled = true;  ///< if not, the same loop trains without scaling
};

}  // namespace amp

namespace detail {

/// The scale and the rule that moves it, which Python's GradScaler shares.
struct RETAPE_API LossScale {
  void check() const;
  Tensor times(const Tensor& loss) const;
  /// Divides the gradients by the scale, and tells whether all are finite.
  bool unscale(const std::vector<Tensor>& parameters) const;
  void advance(bool was_finite);

  double scale;
  double growth_factor;
  double backoff_factor;
  int64_t growth_interval;
  int64_t growth_tracker;
};

}  // namespace detail

namespace amp {

/// Multiplies the loss so that small float16 gradients do not round to zero, and skips the steps in
/// which large ones overflow.
///
///     scaler.scale(loss).backward();
///     scaler.step(optimizer);
///     scaler.update();
class RETAPE_API GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;

  /// Restores the true gradients ahead of `step`, as clipping needs. It waits for the device.
  void unscale_(optim::Optimizer& optimizer);
  /// Steps unless a gradient is infinite or NaN, and tells whether it did.
  bool step(optim::Optimizer& optimizer);

  /// Ends an iteration. The scale falls after an overflow, and rises after growth_interval without.
  void update();
  void update(double new_scale);

  double get_scale() const { return enabled_ ? state_.scale : 1; }
  bool is_enabled() const { return enabled_; }

  /// Empty if it is disabled, and then loading does nothing.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  struct Unscaled {
    const optim::Optimizer* optimizer;
    bool is_finite;
    bool has_stepped;
  };

  Unscaled* find(const optim::Optimizer& optimizer);

  bool enabled_;
  detail::LossScale state_;
  std::vector<Unscaled> this_iteration_;
};

}  // namespace amp
}  // namespace retape
