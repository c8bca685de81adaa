#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "retape/core/api.h"
#include "retape/core/callback.h"

// The arithmetic of the schedules, which Python's share. Each function checks its options.

namespace retape {
namespace optim {

struct StepLROptions {
  double gamma = 0.1;
};

struct MultiStepLROptions {
  double gamma = 0.1;
};

struct ConstantLROptions {
  double factor = 1.0 / 3;
  int64_t total_iters = 5;
};

struct PolynomialLROptions {
  int64_t total_iters = 5;
  double power = 1;
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
};

struct CosineAnnealingLROptions {
  double eta_min = 0;
};

struct CosineAnnealingWarmRestartsOptions {
  int64_t t_mult = 1;  ///< how many times longer each period is than the one before
  double eta_min = 0;
};

/// How the height of CyclicLR's triangles changes.
enum class CyclicMode : uint8_t {
  triangular,   ///< it stays
  triangular2,  ///< it halves with each cycle
  exp_range,    ///< it falls by gamma with each step
};

/// What CyclicLR's `scale_fn` is given: the cycle's number, from 1, or the step's, from 0.
enum class ScaleMode : uint8_t { cycle, iterations };

struct CyclicLROptions {
  double step_size_up = 2000;
  std::optional<double> step_size_down = {};  ///< as step_size_up if not given
  CyclicMode mode = CyclicMode::triangular;
  double gamma = 1;
  Callback<double(int64_t)> scale_fn = {};  ///< gives the height's factor, in place of `mode`
  ScaleMode scale_mode = ScaleMode::cycle;
  bool cycle_momentum = true;
  double base_momentum = 0.8;
  double max_momentum = 0.9;
};

enum class Anneal : uint8_t { cos, linear };

struct OneCycleLROptions {
  double pct_start = 0.3;
  Anneal anneal_strategy = Anneal::cos;
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  double div_factor = 25;
  double final_div_factor = 1e4;
  bool three_phase = false;
};

enum class PlateauMode : uint8_t { min, max };
enum class ThresholdMode : uint8_t { rel, abs };

struct ReduceLROnPlateauOptions {
  PlateauMode mode = PlateauMode::min;
  double factor = 0.1;
  int64_t patience = 10;
  double threshold = 1e-4;
  ThresholdMode threshold_mode = ThresholdMode::rel;
  int64_t cooldown = 0;
  double min_lr = 0;
  double eps = 1e-8;
};

}  // namespace optim

namespace detail {

// These go from the rate `lr` of the epoch before to that of `epoch`. Working from the last
// rate, as PyTorch does, lets schedules compound and keeps a change made by hand.
RETAPE_API double step_lr(double lr, int64_t epoch, int64_t step_size,
                          const optim::StepLROptions& options);
RETAPE_API double multi_step_lr(double lr, int64_t epoch, std::span<const int64_t> milestones,
                                const optim::MultiStepLROptions& options);
RETAPE_API double exponential_lr(double lr, int64_t epoch, double gamma);
RETAPE_API double constant_lr(double lr, double base_lr, int64_t epoch,
                              const optim::ConstantLROptions& options);
RETAPE_API double polynomial_lr(double lr, int64_t epoch,
                                const optim::PolynomialLROptions& options);
RETAPE_API double linear_lr(double lr, int64_t epoch, const optim::LinearLROptions& options);
RETAPE_API double cosine_lr(double lr, double base_lr, int64_t epoch, int64_t t_max,
                            const optim::CosineAnnealingLROptions& options);

struct CyclePoint {
  double lr;
  double momentum;
};

RETAPE_API CyclePoint one_cycle(double max_lr, int64_t step, int64_t total_steps,
                                const optim::OneCycleLROptions& options);

/// The rate and the momentum of CyclicLR in a step.
RETAPE_API CyclePoint cyclic(double base_lr, double max_lr, int64_t step,
                             const optim::CyclicLROptions& options);

/// A place in the periods of CosineAnnealingWarmRestarts.
struct RETAPE_API RestartPeriod {
  /// The period in which an epoch lies, which need not be whole.
  static RestartPeriod at(double epoch, int64_t t_0, int64_t t_mult);

  double lr(double base_lr, double eta_min) const;

  double elapsed;
  double length;
};

struct RETAPE_API Plateau {
  static Plateau start(const optim::ReduceLROnPlateauOptions& options);
  static double reduced(double lr, const optim::ReduceLROnPlateauOptions& options);

  /// Counts a metric, and tells whether it is time to reduce the rate.
  bool observe(double metric, const optim::ReduceLROnPlateauOptions& options);

  double best;
  int64_t num_bad_epochs;
  int64_t cooldown_counter;
};

}  // namespace detail
}  // namespace retape
