#include "jobs.h"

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
  return computation([=] {
    Tensor x = start;
    for (int round = 0; round < 100; ++round) x = (x * b + b).tanh();
    x.sum().backward();
    return b.grad();
  });
}

Job mlp(int64_t batch, const Sizes& widths) {
  Net net;
  const Layer first = net.linear(widths[0], widths[1]);
  const Layer second = net.linear(widths[1], widths[2]);
  const Layer head = net.linear(widths[2], widths[3]);
  return net.training({batch, widths[0]}, widths[3],
                      [=](const Tensor& x) { return head(second(first(x).relu()).relu()); });
}

Job cnn() {
  Net net;
  const Layer first = net.conv(1, 32, 3);
  const Layer second = net.conv(32, 64, 3);
  const Layer hidden = net.linear(int64_t{64} * 7 * 7, 128);
  const Layer head = net.linear(128, 10);
  return net.training({64, 1, 28, 28}, 10, [=](const Tensor& images) {
    Tensor x = lib::max_pool2d(first(images).relu(), 2);
    x = lib::max_pool2d(second(x).relu(), 2);
    return head(hidden(x.flatten(1)).relu());
  });
}

/// An LSTM over 32 steps.
Job cell() {
  Net net;
  const Layer from_input = net.linear(32, int64_t{4} * 64);
  const Layer from_state = net.linear(64, int64_t{4} * 64);
  const Layer head = net.linear(64, 10);
  return net.training({16, 32, 32}, 10, [=](const Tensor& sequences) {
    Tensor h = lib::zeros({16, 64});
    Tensor c = h;
    for (int64_t t = 0; t < 32; ++t) {
      const auto gates = (from_input(sequences.select(1, t)) + from_state(h)).chunk(4, 1);
      c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
      h = gates[3].sigmoid() * c.tanh();
    }
    return head(h);
  });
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

}  // namespace

// clang-format off
std::vector<Workload> workloads() {
  return {
      {"small.add", small_add},
      {"small.chain", small_chain},
      {"small.mlp", [] { return mlp(32, {16, 64, 64, 4}); }},
      {"step.mlp", [] { return mlp(128, {784, 256, 128, 10}); }},
      {"step.cnn", cnn},
      {"step.cell", cell},
      {"kernel.matmul", matmul},
      {"kernel.add", large_add},
      kernel("exp", [](const Tensor& x) { return x.exp(); }),
      kernel("tanh", [](const Tensor& x) { return x.tanh(); }),
      kernel("sum", [](const Tensor& x) { return x.sum(); }),
      kernel("sum0", [](const Tensor& x) { return x.sum(0); }),
      kernel("argmax1", [](const Tensor& x) { return x.argmax(1); }),
      kernel("softmax", [](const Tensor& x) { return x.softmax(1); }),
      kernel("transpose", [](const Tensor& x) { return x.t().contiguous(); }),
      {"kernel.randn", randn},
  };
}
// clang-format on

void use_threads(int count) { lib::set_num_threads(count); }

void finish() {
  if (!device().is_cpu()) wait_for_card();
}

}  // namespace bench
