// A physics-informed net. It learns a damped oscillator, u'' + 2 d u' + w^2 u = 0 with u(0) = 1 and
// u'(0) = 0, from the equation alone, and is then compared with the closed form.

#include <retape/retape.h>

#include <cmath>

#include "common/flags.h"

namespace rt = retape;

namespace {

constexpr double damping = 1;
constexpr double frequency = 10;

struct Solution : rt::nn::Model<Solution> {
  rt::nn::Sequential net{rt::nn::Linear(1, 32), rt::tanh, rt::nn::Linear(32, 32), rt::tanh,
                         rt::nn::Linear(32, 1)};

  void members(rt::nn::Visitor& v) override { v("net", net); }

  // This form meets both initial conditions whatever the net gives.
  rt::Tensor forward(const rt::Tensor& t) const {
    return 1 + (frequency * t).tanh().square() * net(6 * t - 3);
  }
};

/// Each row depends on its own time alone, so a tangent of ones gives the derivatives of all rows.
rt::Tensor residual(const Solution& solution, const rt::Tensor& t) {
  const rt::Tensor ones = rt::ones_like(t);
  const auto motion = [&](const rt::Tensor& at) { return rt::func::jvp(solution, at, ones); };
  const auto [state, change] = rt::func::jvp(motion, t, ones);
  const auto [u, velocity] = state;
  return (change.second + 2 * damping * velocity) / (frequency * frequency) + u;
}

rt::Tensor loss(const Solution& solution, const rt::Tensor& t) {
  return residual(solution, t).square().mean();
}

/// Returns the loss, and leaves its gradients in the parameters.
rt::Tensor evaluate(Solution& solution, const rt::Tensor& t) {
  solution.zero_grad();
  const rt::Tensor value = loss(solution, t);
  value.backward();
  return value.detach();
}

rt::Tensor closed_form(const rt::Tensor& t) {
  const double w = std::sqrt(frequency * frequency - damping * damping);
  return (-damping * t).exp() * ((w * t).cos() + damping / w * (w * t).sin());
}

rt::Tensor times(int64_t count, rt::Device device) {
  return rt::linspace(0, 1, count, {.dtype = rt::float64, .device = device}).unsqueeze(1);
}

void solve(int64_t rounds, double tolerance, rt::Device device) {
  Solution solution;
  solution.to(device, rt::float64);
  const rt::Tensor t = times(64, device);
  rt::optim::LBFGS lbfgs(solution.parameters(),
                         {.max_iter = 100,
                          .tolerance_grad = 0,
                          .tolerance_change = 0,
                          .history_size = 50,
                          .line_search_fn = rt::optim::LineSearch::strong_wolfe});
  // L-BFGS branches on the values that it is given, so only their evaluation is compiled.
  const auto compiled = rt::compile(evaluate);
  for (int64_t round = 1; round <= rounds; ++round) {
    lbfgs.step([&] { return compiled(solution, t); });
    fmt::print("round {}: mean squared residual {:.2e}\n", round, loss(solution, t).item<double>());
  }

  const rt::NoGrad off;
  const rt::Tensor grid = times(1001, device);
  const auto error = (solution(grid) - closed_form(grid)).abs().max().item<double>();
  fmt::print("largest error against the closed form: {:.2e}\n", error);
  RETAPE_CHECK(error <= tolerance, Error, "that is more than the tolerance of {}", tolerance);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t rounds = 8;
  double tolerance = 1e-3;
  uint64_t seed = 0;
  rt::Device device;
  example::Flags flags("pinn", "Solves a differential equation through second derivatives.");
  flags.add("--rounds N", rounds, "rounds of 100 L-BFGS iterations");
  flags.add("--tolerance X", tolerance, "the largest error that counts as solved");
  flags.add("--seed N", seed, "decides the first weights");
  flags.add("--device NAME", device, "where to train");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    solve(rounds, tolerance, device);
  });
}
