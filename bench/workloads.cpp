#include <algorithm>
#include <iterator>

#include "jobs.h"
#include "nets.h"
#include "workloads_on_card.h"

// This file is compiled once against each library.

namespace bench {
namespace {

Job small_add() {
  const Tensor a = uniform({16});
  const Tensor b = uniform({16});
  return computation([=] { return a + b; });
}

Job small_chain() {
  const Tensor start = uniform({16});
  const Tensor b = uniform({16}).requires_grad_();
  return compilable([=] {
    Tensor x = start;
    for (int round = 0; round < 100; ++round) x = (x * b + b).tanh();
    x.sum().backward();
    return b.grad();
  });
}

/// A damped pendulum on 0-d tensors, and the gradient of where it ends by its two constants. It
/// swings for the same time however many steps it takes, so that its numbers stay ordinary.
Job simulation(int64_t steps) {
  const auto number = [](float value) { return filled(1, value).squeeze().clone(); };
  const Tensor k = number(4).requires_grad_();
  const Tensor c = number(0.25).requires_grad_();
  const double dt = 2.0 / static_cast<double>(steps);
  Job job = compilable([=, start = number(1), at_rest = number(0)] {
    Tensor x = start;
    Tensor v = at_rest;
    for (int64_t step = 0; step < steps; ++step) {
      v = v - dt * (k * x.sin() + c * v);
      x = x + dt * v;
    }
    (x * x).backward();
    return k.grad();
  });
  job.ops = static_cast<double>(8 * steps + 1);
  return job;
}

/// What `use` makes of a controller's net at one observation.
Job policy(Tensor (*use)(const Layer&, const Tensor&)) {
  Net net;
  const Layer actions = tanh_net(net, {17, 64, 64, 6});
  if (is_forward_only()) return forward_pass(actions, uniform({17}));
  return compilable([=, observation = uniform({17})] { return use(actions, observation); });
}

Tensor without_grad(const Layer& net, const Tensor& x) {
  const NoGrad off;
  return net(x);
}

Job matmul() {
  const Tensor a = uniform({1024, 1024});
  const Tensor b = uniform({1024, 1024});
  return computation([=] { return a.matmul(b); }, 2.0 * 1024 * 1024 * 1024);
}

Tensor large_matrix() { return uniform({4096, 1024}, 4); }

Job large_add() {
  const Tensor a = large_matrix();
  const Tensor b = large_matrix();
  return computation([=] { return a + b; });
}

Job layer_norm() {
  const Tensor x = large_matrix();
  const Tensor weight = uniform({1024});
  const Tensor bias = uniform({1024});
  return computation([=] { return lib::layer_norm(x, {1024}, weight, bias); });
}

Workload kernel(const std::string& name, Tensor (*apply)(const Tensor&)) {
  return {"kernel." + name,
          [=] { return computation([=, x = large_matrix()] { return apply(x); }); }};
}

/// The libraries' streams differ, so only the variance can agree, to within its sampling error.
Job randn() {
  const auto draw = [] { return normal_noise({4096, 1024}); };
  const auto variance = [=] {
    const Tensor x = draw();
    return digest((x * x).mean());
  };
  return {.run = draw, .check = variance, .tolerance = 5e-3};
}

Sizes with_matrix(Sizes batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// Well conditioned and positive-definite.
Tensor covariances(const Sizes& batch, int64_t side) {
  const Tensor root =
      uniform(with_matrix(batch, side, side), 1 / std::sqrt(static_cast<float>(side)));
  return (root.matmul(root.mT()) + filled(side, 1).diag()).requires_grad_();
}

Job solve(const Sizes& batch, int64_t side, int64_t columns) {
  const Tensor a = covariances(batch, side);
  const Tensor b = uniform(with_matrix(batch, side, columns)).requires_grad_();
  const Tensor seed = uniform(with_matrix(batch, side, columns));
  return computation([=] {
    solve_system(a, b).backward(seed);
    return a.grad();
  });
}

Job inverse(const Sizes& batch, int64_t side) {
  const Tensor a = covariances(batch, side);
  const Tensor seed = uniform(with_matrix(batch, side, side));
  return computation([=] {
    inverse_of(a).backward(seed);
    return a.grad();
  });
}

Job stacked_product(const Sizes& batch, int64_t side) {
  const Tensor a = uniform(with_matrix(batch, side, side)).requires_grad_();
  const Tensor b = uniform(with_matrix(batch, side, side)).requires_grad_();
  const Tensor seed = uniform(with_matrix(batch, side, side));
  return computation([=] {
    a.matmul(b).backward(seed);
    return a.grad();
  });
}

Job distances(int64_t points, int64_t width) {
  const Tensor a = uniform({points, width}).requires_grad_();
  const Tensor b = uniform({points, width}).requires_grad_();
  const Tensor seed = uniform({points, points});
  return computation([=] {
    lib::cdist(a, b).backward(seed);
    return a.grad();
  });
}

Job cholesky(const Sizes& batch, int64_t side) {
  const Tensor a = covariances(batch, side);
  const Tensor seed = uniform(with_matrix(batch, side, side));
  return computation([=] {
    cholesky_factor(a).backward(seed);
    return a.grad();
  });
}

}  // namespace

// clang-format off
std::vector<Workload> workloads() {
  std::vector<Workload> all = {
      {"small.add", small_add},
      {"small.chain", small_chain},
      {"small.mlp", [] { return mlp(32, {16, 64, 64, 4}); }},
      {"sim.100", [] { return simulation(100); }},
      {"sim.1000", [] { return simulation(1000); }},
      {"sim.100000", [] { return simulation(100000); }},
      {"policy", [] { return policy(without_grad); }},
      {"policy.jacobian", [] { return policy(jacobian_at); }},
      {"step.mlp", [] { return mlp(128, {784, 256, 128, 10}); }},
      {"step.mlp/odd", [] { return mlp(127, {783, 251, 131, 11}); }},
      {"step.mlp/10x-batch", [] { return mlp(1280, {784, 256, 128, 10}); }},
      {"step.cnn", [] { return cnn(); }},
      {"step.cnn/odd", [] {
         return cnn({.batch = 61, .side = 29, .narrow = 31, .wide = 67, .hidden = 127}); }},
      {"step.cnn/10x-batch", [] { return cnn({.batch = 640}); }},
      {"step.cnn/channels_last", [] { return cnn({}, {.channels_last = true}); }},
      {"step.resnet", [] { return resnet(); }},
      {"step.resnet/odd", [] {
         return resnet({.batch = 31, .side = 33, .narrow = 17, .middle = 31, .wide = 67}); }},
      {"step.resnet/10x-batch", [] { return resnet({.batch = 320}); }},
      {"step.resnet/channels_last", [] { return resnet({}, {.channels_last = true}); }},
      {"step.gpt", [] { return gpt(); }},
      {"step.gpt/odd", [] {
         return gpt({.batch = 15, .tokens = 67, .width = 135, .heads = 5, .vocabulary = 251}); }},
      {"step.gpt/10x-batch", [] { return gpt({.batch = 160}); }},
      {"step.gpt/10x-sequence", [] { return gpt({.tokens = 640}); }},
      {"step.gpt/bfloat16", [] { return gpt({}, {.bfloat16 = true}); }},
      {"step.cell", [] { return cell(); }},
      {"step.cell/odd", [] { return cell({.batch = 15, .steps = 33, .inputs = 31, .state = 67}); }},
      {"step.cell/10x-batch", [] { return cell({.batch = 160}); }},
      {"step.cell/10x-sequence", [] { return cell({.steps = 320}); }},
      {"step.pinn", pinn},
      {"step.lstm", [] { return recurrent(Recurrent::lstm); }},
      {"step.lstm/odd", [] {
         return recurrent(Recurrent::lstm, {.batch = 31, .steps = 51, .inputs = 63, .state = 131}); }},
      {"step.lstm/10x-batch", [] { return recurrent(Recurrent::lstm, {.batch = 320}); }},
      {"step.lstm/10x-sequence", [] { return recurrent(Recurrent::lstm, {.steps = 500}); }},
      {"step.lstm256", [] { return recurrent(Recurrent::lstm, {.state = 256}); }},
      {"step.lstm256/odd", [] {
         return recurrent(Recurrent::lstm, {.batch = 31, .steps = 51, .inputs = 63, .state = 251}); }},
      {"step.gru", [] { return recurrent(Recurrent::gru); }},
      {"step.gru/odd", [] {
         return recurrent(Recurrent::gru, {.batch = 31, .steps = 51, .inputs = 63, .state = 131}); }},
      {"step.gru/10x-batch", [] { return recurrent(Recurrent::gru, {.batch = 320}); }},
      {"step.gru/10x-sequence", [] { return recurrent(Recurrent::gru, {.steps = 500}); }},
      {"kernel.matmul", matmul},
      {"kernel.add", large_add},
      kernel("exp", [](const Tensor& x) { return x.exp(); }),
      kernel("tanh", [](const Tensor& x) { return x.tanh(); }),
      kernel("gelu", [](const Tensor& x) { return lib::gelu(x); }),
      kernel("sum", [](const Tensor& x) { return x.sum(); }),
      kernel("sum0", [](const Tensor& x) { return x.sum(0); }),
      kernel("argmax1", [](const Tensor& x) { return x.argmax(1); }),
      kernel("softmax", [](const Tensor& x) { return x.softmax(1); }),
      {"kernel.layer_norm", layer_norm},
      kernel("transpose", [](const Tensor& x) { return x.t().contiguous(); }),
      {"kernel.randn", randn},
      {"linalg.product3x4000", [] { return stacked_product({4000}, 3); }},
      {"linalg.inverse3x4000", [] { return inverse({4000}, 3); }},
      {"linalg.cdist4000", [] { return distances(4000, 64); }},
      {"linalg.solve6", [] { return solve({}, 6, 6); }},
      {"linalg.solve6x1000", [] { return solve({1000}, 6, 1); }},
      {"linalg.solve512", [] { return solve({}, 512, 512); }},
      {"linalg.solve512vector", [] { return solve({}, 512, 1); }},
      {"linalg.cholesky6", [] { return cholesky({}, 6); }},
      {"linalg.cholesky6x1000", [] { return cholesky({1000}, 6); }},
      {"linalg.cholesky512", [] { return cholesky({}, 512); }},
  };
  if (is_compared_with_compiled()) all.push_back({"sim.10000", [] { return simulation(10000); }});
  if (device_name() != "cpu") std::ranges::copy(card_workloads(), std::back_inserter(all));
  return all;
}
// clang-format on

void start_library(int threads) {
  lib::set_num_threads(threads);
  filled(1, 0).add_(1);
}

void finish() {
  if (!device().is_cpu()) wait_for_card();
}

}  // namespace bench
