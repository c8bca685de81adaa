// Fits a damped oscillation with Ceres. The residuals are written in retape's ops, and their
// Jacobian comes from a compiled jacfwd, which suits a few parameters and many residuals.

#include <ceres/cost_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>
#include <retape/retape.h>

#include <array>
#include <utility>

namespace rt = retape;

namespace {

constexpr int64_t parameter_count = 4;

/// The parameters are the amplitude, the damping, the frequency and the phase.
rt::Tensor oscillation(const rt::Tensor& p, const rt::Tensor& t) {
  return p[0] * (-p[1] * t).exp() * (p[2] * t + p[3]).cos();
}

/// The residuals are also the aux, so that one call gives both them and their Jacobian.
auto residuals(const rt::Tensor& p, const rt::Tensor& t, const rt::Tensor& observed) {
  const rt::Tensor misses = oscillation(p, t) - observed;
  return rt::func::WithAux{misses, misses};
}

class Cost final : public ceres::CostFunction {
 public:
  Cost(rt::Tensor times, rt::Tensor observed)
      : times_(std::move(times)), observed_(std::move(observed)) {
    set_num_residuals(static_cast<int>(times_.numel()));
    mutable_parameter_block_sizes()->push_back(parameter_count);
  }

  bool Evaluate(const double* const* parameters, double* misses,
                double** jacobians) const override {
    const auto [jacobian, values] =
        linearized_(rt::from_blob(parameters[0], {parameter_count}), times_, observed_);
    rt::from_blob(misses, values.shape()).copy_(values);
    // Ceres too has a row for each residual.
    if (jacobians && jacobians[0]) rt::from_blob(jacobians[0], jacobian.shape()).copy_(jacobian);
    return true;
  }

  rt::CompileReport report() const { return linearized_.report(); }

 private:
  rt::Tensor times_;
  rt::Tensor observed_;
  decltype(rt::compile(rt::func::jacfwd(residuals))) linearized_ =
      rt::compile(rt::func::jacfwd(residuals), {.fullgraph = true});
};

}  // namespace

int main() {
  rt::manual_seed(0);
  const rt::Tensor truth = rt::tensor({2.0, 0.3, 3.0, 0.5}, {.dtype = rt::float64});
  const rt::Tensor times = rt::linspace(0, 5, 200, {.dtype = rt::float64});
  Cost cost(times, oscillation(truth, times) + 0.01 * rt::randn_like(times));

  std::array<double, parameter_count> parameters = {1, 0, 2.5, 0};
  ceres::Problem::Options borrowing;
  borrowing.cost_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  ceres::Problem problem(borrowing);
  problem.AddResidualBlock(&cost, nullptr, parameters.data());
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);

  const rt::Tensor fitted = rt::from_blob(parameters.data(), {parameter_count});
  const int64_t replays = cost.report().replayed_calls;
  fmt::print("{}\nfitted {:.3f}\ntruth  {:.3f}\n{} evaluations were replayed\n",
             summary.BriefReport(), fitted, truth, replays);
  const bool is_right = fitted.allclose(truth, {.rtol = 0, .atol = 0.01});
  return summary.termination_type == ceres::CONVERGENCE && is_right && replays > 0 ? 0 : 1;
}
