#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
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

/// The loss scale, and the settings that say how it changes. This is all that is saved.
struct RETAPE_API LossScale {
  /// Throws ValueError if a field is out of range.
  void check() const;
  /// The scaled loss.
  Tensor times(const Tensor& loss) const;
  /// Divides the gradients by the scale, and tells whether all are finite.
  bool unscale(const std::vector<Tensor>& parameters) const;
  /// Lowers the scale after an overflow, and raises it after growth_interval iterations without.
  void advance(bool was_finite);

  double scale;
  double growth_factor;
  double backoff_factor;
  int64_t growth_interval;
  int64_t growth_tracker;
};

/// The state machine of an enabled GradScaler, in both C++ and Python. It knows an optimiser only
/// by its address, since one that is written in Python is no optim::Optimizer.
struct RETAPE_API LossScaler {
  /// An optimiser whose gradients have been unscaled since the last update.
  struct Unscaled {
    uintptr_t optimizer;
    bool is_finite;
    bool has_stepped;
  };

  /// Runs `divide`, which calls LossScale::unscale on the optimiser's parameters. Throws ValueError
  /// if they are unscaled already.
  void unscale(uintptr_t optimizer, FunctionRef<bool()> divide);
  /// Runs `unscale_optimizer` unless the gradients are unscaled already, and then `step_optimizer`
  /// if all are finite. Tells whether it stepped.
  bool step(uintptr_t optimizer, FunctionRef<void()> unscale_optimizer,
            FunctionRef<void()> step_optimizer);
  /// Ends an iteration. Without a new scale, the scale follows from whether any step overflowed.
  void update(std::optional<double> new_scale);

  LossScale state;
  std::vector<Unscaled> this_iteration = {};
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

  double get_scale() const { return enabled_ ? scaler_.state.scale : 1; }
  bool is_enabled() const { return enabled_; }

  /// Empty if it is disabled, and then loading does nothing.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  bool enabled_;
  detail::LossScaler scaler_;
};

}  // namespace amp
}  // namespace retape
