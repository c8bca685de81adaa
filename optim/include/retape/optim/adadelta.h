#pragma once

#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;  ///< what the running means keep of their old values
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false;
};

/// Scales the gradient by the ratio of recent steps to recent gradients (Zeiler, 2012).
class RETAPE_API Adadelta : public Optimizer {
 public:
  explicit Adadelta(const std::vector<Tensor>& parameters, const AdadeltaOptions& options = {});

 protected:
  void update() override;
  void check_state(const ParamGroup& group) const override;
};

}  // namespace retape::optim
