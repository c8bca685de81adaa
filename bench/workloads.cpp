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

/// Without a bias, which the norm would cancel.
Layer normed_conv(Net& net, int64_t inputs, int64_t outputs, int64_t window, int64_t stride) {
  const Layer conv = net.conv(inputs, outputs, window, stride, false);
  const Layer norm = net.batch_norm(outputs);
  return [=](const Tensor& x) { return norm(conv(x)); };
}

Layer residual_block(Net& net, int64_t inputs, int64_t outputs, int64_t stride) {
  const Layer first = normed_conv(net, inputs, outputs, 3, stride);
  const Layer second = normed_conv(net, outputs, outputs, 3, 1);
  const Layer shortcut = inputs == outputs ? Layer() : normed_conv(net, inputs, outputs, 1, stride);
  return [=](const Tensor& x) {
    const Tensor residual = second(first(x).relu());
    return (residual + (shortcut ? shortcut(x) : x)).relu();
  };
}

Job resnet() {
  Net net;
  const Layer stem = normed_conv(net, 3, 16, 3, 1);
  const std::vector<Layer> blocks = {residual_block(net, 16, 16, 1), residual_block(net, 16, 32, 2),
                                     residual_block(net, 32, 64, 2)};
  const Layer head = net.linear(64, 10);
  return net.training({32, 3, 32, 32}, 10, [=](const Tensor& images) {
    Tensor x = stem(images).relu();
    for (const Layer& block : blocks) x = block(x);
    return head(lib::adaptive_avg_pool2d(x, {1, 1}).flatten(1));
  });
}

Layer transformer_block(Net& net, int64_t width, int64_t heads) {
  const Layer first_norm = net.layer_norm(width);
  const Layer attention = net.attention(width, heads);
  const Layer second_norm = net.layer_norm(width);
  const Layer up = net.linear(width, 4 * width);
  const Layer down = net.linear(4 * width, width);
  return [=](const Tensor& input) {
    const Tensor x = input + attention(first_norm(input));
    return x + down(lib::gelu(up(second_norm(x))));
  };
}

Job gpt() {
  constexpr int64_t batch = 16;
  constexpr int64_t tokens = 64;
  constexpr int64_t width = 128;
  constexpr int64_t vocabulary = 256;
  Net net;
  const Tensor words = net.parameter(uniform({vocabulary, width}));
  const Tensor positions = net.parameter(uniform({tokens, width}));
  std::vector<Layer> blocks(4);
  for (Layer& block : blocks) block = transformer_block(net, width, 4);
  const Layer norm = net.layer_norm(width);
  const Layer head = net.linear(width, vocabulary);
  const Tensor text = labels({batch, tokens}, vocabulary);
  return net.training_on(text, labels({batch * tokens}, vocabulary), [=](const Tensor& input) {
    Tensor x = embed(input, words) + positions;
    for (const Layer& block : blocks) x = block(x);
    return head(norm(x)).flatten(0, 1);
  });
}

/// An LSTM over 32 steps.
Job cell() {
  Net net;
  const Layer from_input = net.linear(32, int64_t{4} * 64);
  const Layer from_state = net.linear(64, int64_t{4} * 64);
  const Layer head = net.linear(64, 10);
  return net.training({16, 32, 32}, 10, [=](const Tensor& sequences) {
    Tensor h = sequences.new_zeros({16, 64});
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

}  // namespace

// clang-format off
std::vector<Workload> workloads() {
  return {
      {"small.add", small_add},
      {"small.chain", small_chain},
      {"small.mlp", [] { return mlp(32, {16, 64, 64, 4}); }},
      {"step.mlp", [] { return mlp(128, {784, 256, 128, 10}); }},
      {"step.cnn", cnn},
      {"step.resnet", resnet},
      {"step.gpt", gpt},
      {"step.cell", cell},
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
  };
}
// clang-format on

void use_threads(int count) { lib::set_num_threads(count); }

void finish() {
  if (!device().is_cpu()) wait_for_card();
}

}  // namespace bench
