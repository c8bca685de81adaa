#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct AdamaxOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false;
};

/// Adam that divides by a decaying maximum of the gradient's magnitude (Kingma and Ba, 2015).
class RETAPE_API Adamax : public Optimizer {
 public:
  explicit Adamax(const std::vector<Tensor>& parameters, const AdamaxOptions& options = {});

 protected:
  void update() override;
  void check_state(const ParamGroup& group) const override;
};

}  // namespace retape::optim
