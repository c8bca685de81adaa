#pragma once

#include <cstdint>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/held.h"
#include "retape/optim/lr_rules.h"
#include "retape/optim/optimizer.h"

// A schedule refers to its optimiser, which must stay where it is. Making one sets the first rates.
// A group that is added later follows from the next step, with its own rate as its base. An "epoch"
// is a call of step, however often that comes.

namespace retape::optim {

/// The base of schedules. One of your own overrides `next_lr`, and its constructor calls `start`.
class RETAPE_API LRScheduler {
 public:
  LRScheduler(const LRScheduler&) = delete;
  LRScheduler& operator=(const LRScheduler&) = delete;
  virtual ~LRScheduler();

  /// Moves to the next epoch. Call it after the optimiser's step.
  void step();

  int64_t last_epoch() const { return last_epoch_; }
  /// Each group's rate before any schedule.
  const std::vector<double>& base_lrs() const { return base_lrs_; }
  /// Each group's rate now.
  std::vector<double> get_last_lr() const;

  /// The position and the rates; the options are the constructor's.
  virtual StateDict state_dict() const;
  /// Gives the groups the saved rates, whether the optimiser is loaded before or after it, or even
  /// before the schedule was made. If it throws, nothing has changed.
  virtual void load_state_dict(const StateDict& saved);

 protected:
  explicit LRScheduler(Optimizer& optimizer);
  LRScheduler(LRScheduler&&) = default;
  LRScheduler& operator=(LRScheduler&&) = default;

  void start() { move_to(0); }
  Optimizer& optimizer() const { return *optimizer_; }

  /// A group's rate in `epoch`, given its rate until now.
  virtual double next_lr(size_t group, int64_t epoch, double lr) const = 0;
  /// Sets the rates, and whatever else the schedule moves.
  virtual void move_to(int64_t epoch);

 private:
  friend class CosineAnnealingWarmRestarts;
  friend class CyclicLR;
  friend class OneCycleLR;
  friend class SequentialLR;

  void step_to(int64_t epoch);
  /// Finds the base rates of the groups that have none yet.
  virtual void take_new_groups();

  Optimizer* optimizer_;
  std::vector<double> base_lrs_;
  int64_t last_epoch_ = 0;
};

/// Multiplies the rate by gamma every `step_size` epochs.
class RETAPE_API StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, int64_t step_size, const StepLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  int64_t step_size_;
  StepLROptions options_;
};

/// Multiplies the rate by gamma at each milestone, as often as that is listed.
class RETAPE_API MultiStepLR : public LRScheduler {
 public:
  MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones,
              const MultiStepLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  std::vector<int64_t> milestones_;
  MultiStepLROptions options_;
};

/// Multiplies the rate by gamma every epoch.
class RETAPE_API ExponentialLR : public LRScheduler {
 public:
  ExponentialLR(Optimizer& optimizer, double gamma);

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  double gamma_;
};

/// A fixed factor for the first `total_iters` epochs.
class RETAPE_API ConstantLR : public LRScheduler {
 public:
  explicit ConstantLR(Optimizer& optimizer, const ConstantLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  ConstantLROptions options_;
};

/// Falls to zero in `total_iters` epochs, as a power of the part that is left.
class RETAPE_API PolynomialLR : public LRScheduler {
 public:
  explicit PolynomialLR(Optimizer& optimizer, const PolynomialLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  PolynomialLROptions options_;
};

/// A factor that moves in a straight line and then stays, as for a warm-up.
class RETAPE_API LinearLR : public LRScheduler {
 public:
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  LinearLROptions options_;
};

/// Half a cosine, down to eta_min in `t_max` epochs.
class RETAPE_API CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max,
                    const CosineAnnealingLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  int64_t t_max_;
  CosineAnnealingLROptions options_;
};

/// Half a cosine down to eta_min, again and again. The first takes `t_0` epochs.
class RETAPE_API CosineAnnealingWarmRestarts : public LRScheduler {
 public:
  CosineAnnealingWarmRestarts(Optimizer& optimizer, int64_t t_0,
                              const CosineAnnealingWarmRestartsOptions& options = {});

  using LRScheduler::step;
  /// Moves to any epoch, such as 2.25 after a quarter of the third epoch's batches.
  void step(double epoch);

  StateDict state_dict() const override;
  void load_state_dict(const StateDict& saved) override;

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;
  detail::RestartPeriod period_at(double epoch) const;

  int64_t t_0_;
  CosineAnnealingWarmRestartsOptions options_;
  double fraction_ = 0;  // of an epoch, beyond the last one
};

/// Triangles from `base_lr` up to `max_lr` and back, while the momentum does the opposite. Step it
/// every batch. A group added later takes the first group's rates.
class RETAPE_API CyclicLR : public LRScheduler {
 public:
  CyclicLR(Optimizer& optimizer, double base_lr, double max_lr,
           const CyclicLROptions& options = {});
  /// With rates for each group.
  CyclicLR(Optimizer& optimizer, std::vector<double> base_lrs, std::vector<double> max_lrs,
           CyclicLROptions options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;
  void move_to(int64_t epoch) override;
  void take_new_groups() override;

  std::vector<double> max_lrs_;
  CyclicLROptions options_;
};

/// The base rate times a function of the epoch.
class RETAPE_API LambdaLR : public LRScheduler {
 public:
  LambdaLR(Optimizer& optimizer, Callback<double(int64_t epoch)> factor);

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;

  Callback<double(int64_t)> factor_;
};

/// Up to `max_lr` and then far down, while the momentum does the opposite. Step it every batch.
class RETAPE_API OneCycleLR : public LRScheduler {
 public:
  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps,
             const OneCycleLROptions& options = {});
  /// With a peak for each group. If they differ, a group added later has its own rate as its peak.
  OneCycleLR(Optimizer& optimizer, std::vector<double> max_lrs, int64_t total_steps,
             const OneCycleLROptions& options = {});

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;
  void move_to(int64_t epoch) override;
  void take_new_groups() override;
  double max_lr(size_t group) const;

  std::vector<double> max_lrs_;
  int64_t total_steps_;
  OneCycleLROptions options_;
};

/// A schedule of any type, which is moved in.
using OwnedScheduler = detail::Held<LRScheduler>;

/// One schedule after another. At each milestone the next starts from the base rates.
///
///     SequentialLR schedule(adam, {LinearLR(adam, {.total_iters = 100}),
///                                  CosineAnnealingLR(adam, 900)}, {100});
class RETAPE_API SequentialLR : public LRScheduler {
 public:
  SequentialLR(Optimizer& optimizer, std::vector<OwnedScheduler> schedulers,
               std::vector<int64_t> milestones);

  StateDict state_dict() const override;
  void load_state_dict(const StateDict& saved) override;

 private:
  double next_lr(size_t group, int64_t epoch, double lr) const override;
  void move_to(int64_t epoch) override;
  void take_new_groups() override;

  std::vector<OwnedScheduler> schedulers_;
  std::vector<int64_t> milestones_;
};

/// Multiplies the rates by a factor when a metric has stopped improving.
class RETAPE_API ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const ReduceLROnPlateauOptions& options = {});

  void step(double metric);

  /// The position and the rates, as for the other schedules.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  Optimizer* optimizer_;
  ReduceLROnPlateauOptions options_;
  detail::Plateau plateau_;
  int64_t last_epoch_ = 0;
};

}  // namespace retape::optim
