#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct RpropOptions {
  double lr = 1e-2;  ///< the first step size; later changes have no effect on a started parameter
  std::pair<double, double> etas = {0.5, 1.2};        ///< the factors for shrinking and growing
  std::pair<double, double> step_sizes = {1e-6, 50};  ///< the least and the greatest
  bool maximize = false;
};

/// Steps by the gradient's sign. Each element's step grows while that sign holds, and shrinks when
/// it turns (Riedmiller and Braun, 1993).
class RETAPE_API Rprop : public Optimizer {
 public:
  explicit Rprop(const std::vector<Tensor>& parameters, const RpropOptions& options = {});

 protected:
  void update() override;
  void check_state(const ParamGroup& group) const override;
};

}  // namespace retape::optim
