#pragma once

#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// Stochastic gradient descent, with PyTorch's form of momentum.
class RETAPE_API SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});

 private:
  void update() override;

  SGDOptions options_;
  std::vector<Tensor> momentum_buffers_;
};

}  // namespace retape::optim
