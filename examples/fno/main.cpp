// A Fourier neural operator. It learns the map from a periodic wave to what Burgers' equation,
// u_t + u u_x = nu u_xx, makes of it. Its weights belong to frequencies and not to points, so it is
// then tested on a grid four times as fine as the one that it was trained on.

#include <retape/retape.h>

#include "common/flags.h"

namespace rt = retape;

namespace {

constexpr double viscosity = 0.1;
constexpr double duration = 1;
constexpr int64_t width = 12;
constexpr int64_t modes = 10;

/// Mixes the channels at each low frequency and at each point, and adds the two.
struct FourierLayer : rt::nn::Model<FourierLayer> {
  rt::Tensor weight = (rt::randn({modes, width, width, 2}) / (2 * width)).requires_grad_();
  rt::nn::Conv1d pointwise{width, width, 1};

  void members(rt::nn::Visitor& v) override {
    v("weight", weight);
    v("pointwise", pointwise);
  }

  rt::Tensor forward(const rt::Tensor& x) const {
    const rt::Tensor low = rt::fft::rfft(x).narrow(2, 0, modes);
    const rt::Tensor mixed = rt::einsum("bim,mio->bom", {low, weight.view_as_complex()});
    return rt::gelu(rt::fft::irfft(mixed, {.n = x.size(2)}) + pointwise(x));
  }
};

/// Smooth waves on [0, 2 pi), as (count, 1, points).
rt::Tensor random_waves(int64_t count, int64_t points, rt::Device device) {
  const rt::Tensor sizes = rt::tensor({0.0, 0.4, 0.2, 0.1}, {.device = device});
  const rt::Tensor terms = rt::randn({count, 1, 4}, {.dtype = rt::complex128, .device = device});
  return rt::fft::irfft(terms * sizes, {.n = points, .norm = rt::fft::Norm::forward});
}

/// The Cole-Hopf substitution u = -2 nu (log h)_x turns the equation into that of heat, under which
/// each frequency decays by itself.
rt::Tensor exact_solution(const rt::Tensor& u) {
  const int64_t points = u.size(-1);
  const rt::Tensor k = rt::fft::rfftfreq(points, 1.0 / static_cast<double>(points), u.options());
  const auto times_i = [](const rt::Tensor& x) { return rt::complex(rt::zeros_like(x), x); };
  const rt::Tensor integral = rt::fft::irfft(rt::fft::rfft(u) / times_i(k.clamp_min(1)));
  const rt::Tensor heat =
      rt::fft::rfft((integral / (-2 * viscosity)).exp()) * (-viscosity * duration * k * k).exp();
  return -2 * viscosity * rt::fft::irfft(heat * times_i(k)) / rt::fft::irfft(heat);
}

rt::Tensor relative_error(const rt::Tensor& guess, const rt::Tensor& truth) {
  return ((guess - truth).norm(2, 2) / truth.norm(2, 2)).mean();
}

void learn(int64_t steps, double tolerance, rt::Device device) {
  rt::nn::Sequential net{rt::nn::Conv1d(1, width, 1), FourierLayer(), FourierLayer(),
                         FourierLayer(), rt::nn::Conv1d(width, 1, 1)};
  net.to(device);
  rt::optim::Adam adam(net.parameters(), {.lr = 1e-2});
  rt::optim::CosineAnnealingLR schedule(adam, steps);
  // The solution needs a fine grid, of which the net may see only every few points.
  const auto error_on = [&](int64_t count, int64_t stride) {
    const rt::Tensor u = random_waves(count, 128, device);
    const auto seen = [&](const rt::Tensor& x) {
      return x.slice(2, 0, {}, stride).to(rt::float32);
    };
    return relative_error(net(seen(u)), seen(exact_solution(u)));
  };
  for (int64_t step = 1; step <= steps; ++step) {
    adam.zero_grad();
    const rt::Tensor loss = error_on(16, 4);
    loss.backward();
    adam.step();
    schedule.step();
    if (step % 200 == 0)
      fmt::print("step {}: error {:.3f} on 32 points\n", step, loss.item<double>());
  }

  const rt::NoGrad off;
  const auto error = error_on(256, 1).item<double>();
  fmt::print("relative error of new waves on 128 points: {:.3f}\n", error);
  RETAPE_CHECK(error <= tolerance, Error, "that is more than the tolerance of {}", tolerance);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 1000;
  double tolerance = 0.02;
  uint64_t seed = 0;
  rt::Device device;
  example::Flags flags("fno", "Learns to solve Burgers' equation with a Fourier neural operator.");
  flags.add("--steps N", steps, "steps of Adam, each on 16 new waves");
  flags.add("--tolerance X", tolerance, "the largest relative error that counts as learnt");
  flags.add("--seed N", seed, "decides the first weights and the waves");
  flags.add("--device NAME", device, "where to train");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    learn(steps, tolerance, device);
  });
}
