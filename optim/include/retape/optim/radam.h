#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct RAdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

/// Adam that adapts its steps only as far as it has seen enough gradients (Liu et al., 2020).
class RETAPE_API RAdam : public Optimizer {
 public:
  explicit RAdam(const std::vector<Tensor>& parameters, const RAdamOptions& options = {});

 protected:
  void update() override;
  void check_state(const ParamGroup& group) const override;
};

}  // namespace retape::optim
