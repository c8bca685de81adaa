#pragma once

#include "retape/optim/optimizer.h"

namespace retape::detail {

/// A group's rate before any schedule.
inline double base_lr_of(const optim::ParamGroup& group) {
  return group.get(group.contains("initial_lr") ? "initial_lr" : "lr");
}

/// An optimiser's rates and momenta, as its schedules save and restore them.
///
/// Making a schedule changes them, even in an optimiser that has just been loaded. So until a
/// schedule steps, the optimiser remembers what it loaded. That goes before a schedule's own
/// record, which in PyTorch's files misses what other schedules did, and in version 1 is absent.
class ScheduledSettings {
 public:
  explicit ScheduledSettings(optim::Optimizer& optimizer) : optimizer_(optimizer) {}

  void note_new_schedule() const { optimizer_.was_rescheduled_ = true; }
  void note_step() const { optimizer_.loaded_settings_.clear(); }

  void save_to(StateDict& saved) const;
  /// If it throws, nothing has changed.
  void restore_from(const StateDict& saved) const;

 private:
  optim::Optimizer& optimizer_;
};

}  // namespace retape::detail
