#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct NAdamOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum_decay = 4e-3;  ///< how quickly the momentum warms up
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

/// Adam with Nesterov's momentum (Dozat, 2016).
class RETAPE_API NAdam : public Optimizer {
 public:
  explicit NAdam(const std::vector<Tensor>& parameters, const NAdamOptions& options = {});

 protected:
  void update() override;
  void check_state(const ParamGroup& group) const override;
};

}  // namespace retape::optim
