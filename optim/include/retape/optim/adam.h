#pragma once

#include <utility>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;  ///< added to the gradient, as an L2 penalty, unless it is decoupled
  bool amsgrad = false;
  bool maximize = false;
  bool decoupled_weight_decay = false;
};

/// Adam (Kingma and Ba, 2015).
class RETAPE_API Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {});

 protected:
  Adam(std::string name, const std::vector<Tensor>& parameters, const AdamOptions& options);

  void update() override;
  void check_state(const ParamGroup& group) const override;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

/// Adam whose weight decay shrinks the parameters directly (Loshchilov and Hutter, 2019).
class RETAPE_API AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options = {});
};

}  // namespace retape::optim
