#include "retape/optim/optimizer.h"

#include <unordered_set>

#include "parameter.h"
#include "retape/autograd/grad_mode.h"
#include "retape/ops/creation.h"
#include "setting.h"

namespace retape::optim {

Optimizer::Optimizer(const char* name, const std::vector<Tensor>& parameters, double lr)
    : name_(name) {
  RETAPE_CHECK(!parameters.empty(), ValueError,
               "{}: there are no parameters; a module has only those that its members() lists",
               name);
  std::unordered_set<const void*> seen;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& parameter = parameters[i];
    RETAPE_CHECK(parameter.defined(), ValueError, "{}: parameter {} is undefined", name, i);
    RETAPE_CHECK(parameter.is_leaf(), AutogradError,
                 "{}: parameter {} is the result of a recorded op, so it never gets a gradient; "
                 "pass the leaf, or make one with detach().requires_grad_()",
                 name, i);
    if (!seen.insert(&parameter.impl()).second) continue;
    parameters_.push_back(parameter);
    shapes_.push_back(parameter.shape());
  }
  set_lr(lr);
}

Optimizer::~Optimizer() = default;

void Optimizer::step() {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Tensor& parameter = parameters_[i];
    RETAPE_CHECK(parameter.shape() == shapes_[i], ShapeError,
                 "{}: parameter {} has changed its shape from {} to {}; make a new optimiser",
                 name_, i, shapes_[i], parameter.shape());
    RETAPE_CHECK(detail::is_writable(parameter) || !parameter.grad().defined(), ValueError,
                 "{}: parameter {} is read-only or its elements overlap; train a clone of it",
                 name_, i);
  }
  const NoGrad off;
  update();
}

void Optimizer::zero_grad() {
  for (const Tensor& parameter : parameters_) parameter.set_grad({});
}

void Optimizer::set_lr(double lr) {
  detail::check_setting(name_, "lr", lr);
  lr_ = lr;
  for (const Tensor& on_device : lr_tensors_) on_device.fill_(lr);
}

Tensor Optimizer::lr_on(Device device) {
  for (const Tensor& on_device : lr_tensors_) {
    if (on_device.device() == device) return on_device;
  }
  detail::check_state_can_start(name_);
  return lr_tensors_.emplace_back(full({}, lr_, {.dtype = float64, .device = device}));
}

}  // namespace retape::optim
