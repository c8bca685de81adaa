#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/optim/optimizer.h"

namespace retape::optim {

enum class LineSearch : uint8_t { none, strong_wolfe };

struct LBFGSOptions {
  double lr = 1;
  int64_t max_iter = 20;
  std::optional<int64_t> max_eval = {};  ///< a quarter more than max_iter if not given
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  int64_t history_size = 100;
  LineSearch line_search_fn = LineSearch::none;
  bool maximize = false;
};

/// Limited-memory BFGS. Each `step(closure)` runs up to max_iter iterations. It takes one group on
/// one device, and keeps its state with the first parameter. If the closure throws, the parameters
/// go back to where the step began.
class RETAPE_API LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options = {});

 protected:
  void update() override;
  Tensor update_with(Closure closure) override;
  void check_state(const ParamGroup& group) const override;

 private:
  LineSearch line_search_;
};

}  // namespace retape::optim
