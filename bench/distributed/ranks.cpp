// One measurement under mpirun, for compare.py. ranks.py is its twin for PyTorch.

#include <retape/retape.h>

#include <chrono>
#include <cmath>
#include <string>

#include "command_line.h"

namespace rt = retape;
namespace nn = retape::nn;
namespace distributed = retape::distributed;

namespace {

constexpr int steps_before_check = 10;
constexpr int steps_between_clock_checks = 5;

/// Numbers from -1 to 1 that both libraries compute alike.
rt::Tensor waves(const rt::Shape& shape) {
  const rt::Tensor result = rt::empty(shape);
  const rt::Tensor positions = rt::arange(result.numel(), {.dtype = rt::float64});
  return result.copy_((positions.square() * 0.37).sin().view(shape));
}

// clang-format off
nn::Sequential make_net(const std::string& name) {
  if (name == "mlp") {
    return nn::Sequential(nn::Flatten(), nn::Linear(784, 256), nn::ReLU(),
                          nn::Linear(256, 128), nn::ReLU(), nn::Linear(128, 10));
  }
  return nn::Sequential(nn::Conv2d(1, 32, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Conv2d(32, 64, 3, {.padding = 1}), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Flatten(), nn::Linear(3136, 128), nn::ReLU(), nn::Linear(128, 10));
}
// clang-format on

/// The mean time of a step. Rank 0's clock says when all stop.
double seconds_per_step(rt::FunctionRef<void()> step, double budget) {
  using Clock = std::chrono::steady_clock;
  distributed::barrier();
  const rt::Tensor spent = rt::zeros({}, {.dtype = rt::float64});
  int64_t steps = 0;
  for (; spent.item<double>() < budget; steps += steps_between_clock_checks) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < steps_between_clock_checks; ++i) step();
    spent.add_(std::chrono::duration<double>(Clock::now() - start).count());
    distributed::broadcast(spent);
  }
  return spent.item<double>() / static_cast<double>(steps);
}

void measure_training(const std::string& name, int64_t batch, double budget) {
  nn::Sequential net = make_net(name);
  for (const rt::Tensor& parameter : net.parameters()) {
    const int64_t inputs = parameter.dim() > 1 ? parameter[0].numel() : 100;
    parameter.detach().copy_(waves(parameter.shape()) / std::sqrt(inputs));
  }
  const auto own = [](const rt::Tensor& all) {
    return all.chunk(distributed::world_size())[distributed::rank()];
  };
  const rt::Tensor images = own(waves({batch, 1, 28, 28}));
  const rt::Tensor labels = own(rt::arange(batch) % 10);

  nn::DataParallel parallel(net);
  rt::optim::Adam adam(net.parameters(), {.lr = 1e-4});
  rt::Tensor loss;
  const auto step = [&] {
    adam.zero_grad();
    loss = rt::cross_entropy(net(images), labels);
    parallel.backward(loss, labels.size(0));
    adam.step();
  };
  for (int i = 0; i < steps_before_check; ++i) step();
  const rt::Tensor check = loss.detach();
  distributed::all_reduce(check, distributed::ReduceOp::avg);

  double waiting = 0;
  int64_t steps = 0;
  const auto watched_step = [&] {
    step();
    waiting += parallel.traffic().seconds_waiting;
    ++steps;
  };
  const double seconds = seconds_per_step(watched_step, budget);
  const rt::Tensor mean_waiting = rt::full({}, waiting / static_cast<double>(steps));
  distributed::all_reduce(mean_waiting, distributed::ReduceOp::avg);
  if (distributed::rank() > 0) return;
  fmt::print("{} {} {} {}\n", seconds, check.item<double>(), parallel.traffic().bytes,
             mean_waiting.item<double>());
}

void measure_all_reduce(int64_t bytes, double budget) {
  const rt::Tensor zeros = rt::zeros({bytes / 4});
  const auto step = [&] { distributed::all_reduce(zeros); };
  seconds_per_step(step, budget / 5);
  const double seconds = seconds_per_step(step, budget);
  if (distributed::rank() == 0) fmt::print("{}\n", seconds);
}

}  // namespace

int main(int argc, char** argv) {
  std::string name;
  int64_t size = 1;
  double seconds = 0;
  cli::Flags flags("bench_ranks", "Takes one measurement under mpirun.");
  flags.add("WORKLOAD", name, "cnn, mlp or all_reduce");
  flags.add("SIZE", size, "the joined batch, or the bytes of an all_reduce");
  flags.add("SECONDS", seconds, "length of the measurement");
  return flags.run(argc, argv, [&] {
    distributed::init();
    rt::set_num_threads(1);
    name == "all_reduce" ? measure_all_reduce(size, seconds)
                         : measure_training(name, size, seconds);
  });
}
