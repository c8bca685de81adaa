// Gaussian process regression. It draws a function from a process with known parameters, recovers
// them from noisy observations by maximising the marginal likelihood, and plots the posterior.

#include <retape/distributions.h>
#include <retape/ops/linalg.h>
#include <retape/retape.h>

#include "common/flags.h"
#include "common/outputs.h"
#include "plot.h"

namespace rt = retape;
using rt::distributions::MultivariateNormal;
using rt::distributions::Normal;
using rt::distributions::Uniform;

namespace {

constexpr int64_t grid_size = 300;
constexpr int64_t max_points = 5000;

struct Settings {
  int64_t points = 120;
  uint64_t seed = 0;
  std::string picture = "gaussian_process.svg";
  rt::Device device;
};

rt::Tensor learned_log(double value) { return rt::tensor(value).log().requires_grad_(); }

/// A squared-exponential kernel and Gaussian noise. Learning logarithms keeps all three positive.
struct Process : rt::nn::Model<Process> {
  Process(double length, double amplitude, double noise)
      : log_length(learned_log(length)),
        log_amplitude(learned_log(amplitude)),
        log_noise(learned_log(noise)) {}

  void members(rt::nn::Visitor& v) override {
    v("log_length", log_length);
    v("log_amplitude", log_amplitude);
    v("log_noise", log_noise);
  }

  rt::Tensor prior_variance() const { return (2 * log_amplitude).exp(); }

  rt::Tensor kernel(const rt::Tensor& a, const rt::Tensor& b) const {
    const rt::Tensor distances = (a.unsqueeze(1) - b) / log_length.exp();
    return prior_variance() * (-0.5 * distances.square()).exp();
  }

  /// The function's values at `x`, with noise of some variance added.
  MultivariateNormal prior(const rt::Tensor& x, const rt::Operand& noise_variance = 0) const {
    // Close points make the kernel matrix nearly singular, so jitter is added to its diagonal.
    const rt::Tensor diagonal = *noise_variance + 1e-8 * prior_variance();
    return {rt::zeros_like(x), {.covariance_matrix = kernel(x, x) + diagonal * rt::eye(x.size(0))}};
  }

  MultivariateNormal observations(const rt::Tensor& x) const {
    return prior(x, (2 * log_noise).exp());
  }

  /// The function's value at each of `grid`, once `y` has been observed at `x`.
  Normal posterior(const rt::Tensor& x, const rt::Tensor& y, const rt::Tensor& grid) const {
    const rt::Tensor factor = observations(x).scale_tril();
    const rt::Tensor cross = kernel(x, grid);
    const rt::Tensor weights = rt::cholesky_solve(y.unsqueeze(1), factor).squeeze(1);
    const rt::Tensor explained = rt::linalg::solve_triangular(factor, cross, {.upper = false});
    return {weights.matmul(cross), (prior_variance() - explained.square().sum(0)).sqrt()};
  }

  std::string summary() const {
    return fmt::format("length {:.3f}, amplitude {:.3f}, noise {:.3f}",
                       log_length.exp().item<double>(), log_amplitude.exp().item<double>(),
                       log_noise.exp().item<double>());
  }

  rt::Tensor log_length;
  rt::Tensor log_amplitude;
  rt::Tensor log_noise;
};

/// Observations of one function, and its values on a grid.
example::Plot draw_data(const Process& process, int64_t points) {
  const rt::NoGrad off;
  // No observation lies between -1 and 1 or beyond 9, to show how the uncertainty grows there.
  const rt::Tensor spread = Uniform(-8, 8).sample({points});
  const rt::Tensor x = spread + spread.sign();
  const rt::Tensor grid = rt::linspace(-11, 11, grid_size);
  const auto values = process.prior(rt::cat({x, grid})).sample().split({points, grid_size});
  const rt::Tensor y = Normal(values[0], process.log_noise.exp()).sample();
  return {.x = x, .y = y, .grid = grid, .truth = values[1]};
}

void fit(Process& process, const rt::Tensor& x, const rt::Tensor& y) {
  rt::optim::LBFGS lbfgs(process.parameters(),
                         {.max_iter = 100, .line_search_fn = rt::optim::LineSearch::strong_wolfe});
  lbfgs.step([&] {
    lbfgs.zero_grad();
    rt::Tensor loss = -process.observations(x).log_prob(y) / x.size(0);
    loss.backward();
    return loss;
  });
}

double report(const char* label, const Process& process, const example::Plot& data) {
  const auto evidence = process.observations(data.x).log_prob(data.y).item<double>();
  fmt::print("{:7}{}: log marginal likelihood {:.2f}\n", label, process.summary(), evidence);
  return evidence;
}

void run(const Settings& settings) {
  if (settings.points > max_points) {
    throw example::UsageError(
        fmt::format("--points takes at most {}, since time grows with their cube", max_points));
  }
  example::check_can_create(settings.picture);
  rt::manual_seed(settings.seed);
  rt::set_default_dtype(rt::float64);
  rt::set_default_device(settings.device);

  const Process truth(0.8, 1.5, 0.25);
  example::Plot plot = draw_data(truth, settings.points);
  const double true_evidence = report("true", truth, plot);
  Process process(0.3, 0.5, 1);
  report("first", process, plot);
  fit(process, plot.x, plot.y);
  const double evidence = report("fitted", process, plot);

  const rt::NoGrad off;
  const Normal posterior = process.posterior(plot.x, plot.y, plot.grid);
  plot.mean = posterior.mean();
  plot.low = posterior.icdf(rt::tensor(0.025));
  plot.high = posterior.icdf(rt::tensor(0.975));
  const rt::Tensor inside = (plot.low <= plot.truth) & (plot.truth <= plot.high);
  const rt::Tensor error = (plot.mean - plot.truth)[(plot.grid.abs() - 5).abs() < 4];
  fmt::print("where there are observations, the posterior mean has an RMS error of {:.3f}\n",
             error.square().mean().sqrt().item<double>());
  fmt::print("the 95% interval holds the true function at {:.0f}% of the grid\n",
             100 * inside.to(rt::float64).mean().item<double>());
  example::save_svg(plot, "Fitted " + process.summary(), settings.picture);
  fmt::print("the plot is in {}\n", settings.picture);
  RETAPE_CHECK(evidence >= true_evidence, Error,
               "the fit stopped short of the maximum: the true parameters explain the data better");
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  example::Flags flags("gaussian_process",
                       "Fits a Gaussian process by marginal likelihood and plots the posterior.");
  flags.add("--points N", settings.points, "noisy observations to draw", 20);
  flags.add("--seed N", settings.seed, "decides the function and the observations");
  flags.add("--picture FILE", settings.picture, "the SVG file for the plot");
  flags.add("--device NAME", settings.device, "cpu, cuda or cuda:N");
  return flags.run(argc, argv, [&] { run(settings); });
}
