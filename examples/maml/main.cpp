// Model-agnostic meta-learning. A net learns weights from which one step of gradient descent, on
// ten points, fits a sine wave that it has never seen.

#include <retape/retape.h>

#include <numbers>

#include "common/flags.h"

namespace rt = retape;

namespace {

constexpr int64_t shots = 10;
constexpr double inner_rate = 0.01;

/// For each task, points on its wave to adapt to, and others to be tested on.
struct Tasks {
  Tasks(int64_t count, rt::Device device) {
    const rt::RandomOptions there{.device = device};
    const rt::Tensor amplitude = 0.1 + 4.9 * rt::rand({count, 1, 1}, there);
    const rt::Tensor phase = std::numbers::pi * rt::rand({count, 1, 1}, there);
    x = 10 * rt::rand({count, 2 * shots, 1}, there) - 5;
    y = amplitude * (x + phase).sin();
  }

  rt::Tensor x;
  rt::Tensor y;
};

/// The mean test loss over the tasks, after `steps` steps on each task's own points.
rt::Tensor adapted_loss(rt::nn::Sequential& net, const rt::Tensor& all_x, const rt::Tensor& all_y,
                        int steps) {
  const auto loss = [&](const rt::StateDict& weights, const rt::Tensor& x, const rt::Tensor& y) {
    return rt::mse_loss(rt::func::functional_call(net, weights, x), y);
  };
  const auto one_task = [&](const rt::Tensor& x, const rt::Tensor& y) {
    rt::StateDict weights(net.named_parameters());
    for (int step = 0; step < steps; ++step) {
      const rt::StateDict grads =
          rt::func::grad(loss)(weights, x.slice(0, 0, shots), y.slice(0, 0, shots));
      for (const auto& [name, grad] : grads) weights.set(name, weights[name] - inner_rate * grad);
    }
    return loss(weights, x.slice(0, shots), y.slice(0, shots));
  };
  return rt::func::vmap(one_task)(all_x, all_y).mean();
}

/// The backward goes through the inner step, so it takes second derivatives.
rt::Tensor meta_step(rt::nn::Sequential& net, rt::optim::Adam& adam, const rt::Tensor& x,
                     const rt::Tensor& y) {
  adam.zero_grad();
  const rt::Tensor loss = adapted_loss(net, x, y, 1);
  loss.backward();
  adam.step();
  return loss.detach();
}

void learn(int64_t steps, double target, rt::Device device) {
  rt::nn::Sequential net{rt::nn::Linear(1, 40), rt::nn::ReLU(), rt::nn::Linear(40, 40),
                         rt::nn::ReLU(), rt::nn::Linear(40, 1)};
  net.to(device);
  rt::optim::Adam adam(net.parameters(), {.lr = 3e-3});
  const auto step = rt::compile(meta_step);
  for (int64_t n = 1; n <= steps; ++n) {
    const Tasks tasks(25, device);
    const rt::Tensor loss = step(net, adam, tasks.x, tasks.y);
    if (n % 1000 == 0) fmt::print("step {}: loss {:.3f}\n", n, loss.item<double>());
  }

  const rt::NoGrad off;
  const Tasks unseen(1000, device);
  const auto before = adapted_loss(net, unseen.x, unseen.y, 0).item<double>();
  const auto after = adapted_loss(net, unseen.x, unseen.y, 1).item<double>();
  fmt::print("on new waves: loss {:.3f} before adapting, {:.3f} after one step\n", before, after);
  RETAPE_CHECK(after <= target, Error, "that is above the target of {}", target);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 4000;
  double target = 1;
  uint64_t seed = 0;
  rt::Device device;
  example::Flags flags("maml", "Learns to learn sine waves, with vmap, grad and functional_call.");
  flags.add("--steps N", steps, "steps of the outer optimiser, each on 25 waves");
  flags.add("--target X", target, "the largest loss after adapting that counts as learnt");
  flags.add("--seed N", seed, "decides the first weights and the waves");
  flags.add("--device NAME", device, "where to train");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    learn(steps, target, device);
  });
}
