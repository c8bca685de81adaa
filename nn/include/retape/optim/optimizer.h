#pragma once

#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::optim {

/// What all optimisers share. They hold handles to the parameters, and their state follows a
/// parameter that Module::to moves.
class RETAPE_API Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates the parameters that have a gradient, in place and unrecorded.
  void step();

  /// Drops each parameter's gradient.
  void zero_grad();

  double lr() const { return lr_; }
  void set_lr(double lr);

  /// In the order given. One that was given twice is here, and is updated, once.
  const std::vector<Tensor>& parameters() const { return parameters_; }

 protected:
  /// `name` is a literal, and opens error messages.
  Optimizer(const char* name, const std::vector<Tensor>& parameters, double lr);
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  /// The learning rate as a 0-d float64 tensor, for kernels. set_lr writes to it.
  Tensor lr_on(Device device);

 private:
  /// Called by step, under NoGrad.
  virtual void update() = 0;

  const char* name_;
  std::vector<Tensor> parameters_;
  std::vector<Shape> shapes_;
  double lr_ = 0;
  std::vector<Tensor> lr_tensors_;
};

}  // namespace retape::optim
