#pragma once

#include <cstdint>
#include <vector>

#include "jobs.h"

// The nets whose training steps are timed. The default sizes are those of the step.* workloads.

namespace bench {

inline Job mlp(int64_t batch, const Sizes& widths, const NetOptions& options = {}) {
  Net net(options);
  const Layer first = net.linear(widths[0], widths[1]);
  const Layer second = net.linear(widths[1], widths[2]);
  const Layer head = net.linear(widths[2], widths[3]);
  return net.training({batch, widths[0]}, widths[3],
                      [=](const Tensor& x) { return head(second(first(x).relu()).relu()); });
}

struct CnnSizes {
  int64_t batch = 64;
  int64_t side = 28;
  int64_t narrow = 32;
  int64_t wide = 64;
  int64_t hidden = 128;
};

inline Job cnn(const CnnSizes& sizes = {}, const NetOptions& options = {}) {
  const int64_t pooled_side = sizes.side / 4;
  Net net(options);
  const Layer first = net.conv(1, sizes.narrow, 3);
  const Layer second = net.conv(sizes.narrow, sizes.wide, 3);
  const Layer hidden = net.linear(sizes.wide * pooled_side * pooled_side, sizes.hidden);
  const Layer head = net.linear(sizes.hidden, 10);
  return net.training({sizes.batch, 1, sizes.side, sizes.side}, 10, [=](const Tensor& images) {
    Tensor x = lib::max_pool2d(first(images).relu(), 2);
    x = lib::max_pool2d(second(x).relu(), 2);
    return head(hidden(x.flatten(1)).relu());
  });
}

/// Without a bias, which the norm would cancel.
inline Layer normed_conv(Net& net, int64_t inputs, int64_t outputs, int64_t window,
                         int64_t stride) {
  const Layer conv = net.conv(inputs, outputs, window, stride, false);
  const Layer norm = net.batch_norm(outputs);
  return [=](const Tensor& x) { return norm(conv(x)); };
}

inline Layer residual_block(Net& net, int64_t inputs, int64_t outputs, int64_t stride) {
  const Layer first = normed_conv(net, inputs, outputs, 3, stride);
  const Layer second = normed_conv(net, outputs, outputs, 3, 1);
  const Layer shortcut = inputs == outputs ? Layer() : normed_conv(net, inputs, outputs, 1, stride);
  return [=](const Tensor& x) {
    const Tensor residual = second(first(x).relu());
    return (residual + (shortcut ? shortcut(x) : x)).relu();
  };
}

struct ResnetSizes {
  int64_t batch = 32;
  int64_t side = 32;
  int64_t narrow = 16;
  int64_t middle = 32;
  int64_t wide = 64;
};

inline Job resnet(const ResnetSizes& sizes = {}, const NetOptions& options = {}) {
  const auto [batch, side, narrow, middle, wide] = sizes;
  Net net(options);
  const Layer stem = normed_conv(net, 3, narrow, 3, 1);
  const std::vector<Layer> blocks = {residual_block(net, narrow, narrow, 1),
                                     residual_block(net, narrow, middle, 2),
                                     residual_block(net, middle, wide, 2)};
  const Layer head = net.linear(wide, 10);
  return net.training({batch, 3, side, side}, 10, [=](const Tensor& images) {
    Tensor x = stem(images).relu();
    for (const Layer& block : blocks) x = block(x);
    return head(lib::adaptive_avg_pool2d(x, {1, 1}).flatten(1));
  });
}

inline Layer transformer_block(Net& net, int64_t width, int64_t heads) {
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

struct GptSizes {
  int64_t batch = 16;
  int64_t tokens = 64;
  int64_t width = 128;
  int64_t heads = 4;
  int64_t vocabulary = 256;
};

inline Job gpt(const GptSizes& sizes = {}, const NetOptions& options = {}) {
  const auto [batch, tokens, width, heads, vocabulary] = sizes;
  Net net(options);
  const Tensor words = net.parameter(uniform({vocabulary, width}));
  const Tensor positions = net.parameter(uniform({tokens, width}));
  std::vector<Layer> blocks(4);
  for (Layer& block : blocks) block = transformer_block(net, width, heads);
  const Layer norm = net.layer_norm(width);
  const Layer head = net.linear(width, vocabulary);
  const Tensor text = labels({batch, tokens}, vocabulary);
  const Layer scores = [=](const Tensor& embedded) {
    Tensor x = embedded + positions;
    for (const Layer& block : blocks) x = block(x);
    return head(norm(x)).flatten(0, 1);
  };
  if (is_forward_only()) return forward_pass(scores, embed(text, words).detach());
  return net.training_on(text, labels({batch * tokens}, vocabulary),
                         [=](const Tensor& input) { return scores(embed(input, words)); });
}

struct RecurrentSizes {
  int64_t batch = 32;
  int64_t steps = 50;
  int64_t inputs = 64;
  int64_t state = 128;
};

/// Two built-in layers, and a head on the last step's output.
inline Job recurrent(Recurrent kind, const RecurrentSizes& sizes = {}) {
  Net net;
  const Layer layers = net.recurrent(kind, sizes.inputs, sizes.state, 2);
  const Layer head = net.linear(sizes.state, 10);
  const Tensor sequences = uniform({sizes.steps, sizes.batch, sizes.inputs});
  return net.training_on(sequences, labels({sizes.batch}, 10),
                         [=](const Tensor& x) { return head(layers(x).select(0, -1)); });
}

struct CellSizes {
  int64_t batch = 16;
  int64_t steps = 32;
  int64_t inputs = 32;
  int64_t state = 64;
};

/// An LSTM, written out.
inline Job cell(const CellSizes& sizes = {}, const NetOptions& options = {}) {
  Net net(options);
  const Layer from_input = net.linear(sizes.inputs, 4 * sizes.state);
  const Layer from_state = net.linear(sizes.state, 4 * sizes.state);
  const Layer head = net.linear(sizes.state, 10);
  return net.training({sizes.batch, sizes.steps, sizes.inputs}, 10, [=](const Tensor& sequences) {
    Tensor h = sequences.new_zeros({sizes.batch, sizes.state});
    Tensor c = h;
    for (int64_t t = 0; t < sizes.steps; ++t) {
      const auto gates = (from_input(sequences.select(1, t)) + from_state(h)).chunk(4, 1);
      c = gates[1].sigmoid() * c + gates[0].sigmoid() * gates[2].tanh();
      h = gates[3].sigmoid() * c.tanh();
    }
    return head(h);
  });
}

inline Layer tanh_net(Net& net, const Sizes& widths) {
  std::vector<Layer> layers;
  for (size_t i = 1; i < widths.size(); ++i) layers.push_back(net.linear(widths[i - 1], widths[i]));
  return [=](const Tensor& input) {
    Tensor x = layers[0](input);
    for (size_t i = 1; i < layers.size(); ++i) x = layers[i](x.tanh());
    return x;
  };
}

/// A physics-informed net, whose loss is the residual of Burgers' equation at points (x, t).
inline Job pinn() {
  Net net;
  const Layer field = tanh_net(net, {2, 32, 32, 32, 1});
  if (is_forward_only()) return forward_pass(field, uniform({2000, 2}));
  Job job = net.minimising([=, places = uniform({2000, 2})] {
    const Tensor points = places.detach().requires_grad_();
    const Tensor u = field(points).squeeze(1);
    const Tensor first = slope(u, points);
    const Tensor u_x = first.select(1, 0);
    const Tensor u_xx = slope(u_x, points).select(1, 0);
    const Tensor residual = first.select(1, 1) + u * u_x - 0.01 * u_xx;
    return (residual * residual).mean();
  });
  // Net counts the products of first derivatives only.
  job.flops = [] { return 0.0; };
  return job;
}

}  // namespace bench
