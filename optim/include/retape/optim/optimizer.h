#pragma once

#include <span>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"
#include "retape/core/watch.h"
#include "retape/io/state_dict.h"
#include "retape/optim/param_group.h"

namespace retape::detail {
class ScheduledSettings;
}

namespace retape::optim {

struct ZeroGradOptions {
  bool set_to_none = true;
};

/// Zeroes the gradients, computes the loss, calls backward, and returns the loss.
using Closure = FunctionRef<Tensor()>;

/// The base of optimisers. One of your own names its settings and overrides `update`:
///
///     struct SignDescent : rt::optim::Optimizer {
///       SignDescent(const std::vector<rt::Tensor>& parameters, double lr)
///           : Optimizer("SignDescent", parameters, {{"lr", lr}}) {}
///       void update() override {
///         for (auto& group : param_groups())
///           for (auto& [p, state] : group)
///             if (p.grad().defined()) p.sub_(p.grad().sign(), {.alpha = group.lr()});
///       }
///     };
class RETAPE_API Optimizer : public detail::Watchable {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates the parameters that have a gradient, in place and unrecorded.
  void step();
  /// Gets the gradients from the closure, and returns its first loss.
  Tensor step(Closure closure);

  /// Drops each parameter's gradient, or fills it with zeros.
  void zero_grad(const ZeroGradOptions& options = {});

  /// The first group's.
  double lr() const { return param_groups()[0].lr(); }
  /// Sets every group's.
  void set_lr(double lr);

  /// The first is the constructor's. References to them last until the next is added.
  std::span<ParamGroup> param_groups();
  std::span<const ParamGroup> param_groups() const;
  /// With the constructor's settings but for `changes`: `add_param_group(biases, {{"lr", 0.1}})`.
  ParamGroup& add_param_group(const std::vector<Tensor>& parameters, const Settings& changes = {});

  /// Those of all groups, in order. One that a group was given twice is here, and is updated, once.
  const std::vector<Tensor>& parameters() const { return parameters_; }
  /// What it remembers of a parameter, such as "exp_avg".
  StateDict& state(const Tensor& parameter);

  /// Named as PyTorch's is when flattened: "state.0.exp_avg", "param_groups.0.lr". It shares the
  /// tensors of the state, which later steps write to.
  StateDict state_dict() const;
  /// Takes the settings, and a copy of the state. If it throws, nothing has changed.
  void load_state_dict(const StateDict& saved);

  const std::string& name() const { return name_; }

  /// For rt::compile: the settings, parameters and state.
  void show_state(detail::Watch& watch) const final;

 protected:
  /// `name` opens error messages. The defaults include "lr".
  Optimizer(std::string name, const std::vector<Tensor>& parameters, Settings defaults);
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  /// One step from the gradients that there are. It runs under NoGrad.
  virtual void update() = 0;
  /// One step with a closure, which this calls once before `update`. Only the closure is recorded.
  virtual Tensor update_with(Closure closure);
  /// May throw to refuse a group that load_state_dict is about to take.
  virtual void check_state(const ParamGroup& /*group*/) const {}

 private:
  friend class detail::ScheduledSettings;

  void check_parameters() const;
  ParamGroup loaded_group(const StateDict& saved, size_t number,
                          std::vector<int64_t>& saved_ids) const;

  std::string name_;
  Settings defaults_;
  std::vector<ParamGroup> groups_;
  std::vector<Tensor> parameters_;
  detail::Ref<detail::Shared> places_;     // where each parameter is among the groups
  std::vector<Settings> loaded_settings_;  // each group's, until a schedule steps
  bool was_rescheduled_ = false;           // whether a schedule was made since they were loaded
};

}  // namespace retape::optim
