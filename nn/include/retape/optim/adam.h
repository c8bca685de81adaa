#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;  ///< added to the gradient, as an L2 penalty
};

/// Adam (Kingma and Ba, 2015), as one fused kernel over all the parameters on a device. A 16-bit
/// parameter has its moments in float32, and a complex one is two real ones.
class RETAPE_API Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {});

 private:
  struct State {
    /// Makes the state, or moves it to the dtype, device and strides of the parameter's values.
    void follow(const Tensor& values);

    Tensor exp_avg;
    Tensor exp_avg_sq;
    Tensor step;
  };

  void update() override;
  void update_on(Device device);

  AdamOptions options_;
  std::vector<State> states_;
};

}  // namespace retape::optim
