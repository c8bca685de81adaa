#pragma once

#include <vector>

#include "retape/retape.h"

namespace retape::testing {

/// A step that draws, normalises, pools, indexes, clips and optimises.
struct TrainingStep {
  struct Net : nn::Model<Net> {
    nn::Conv2d conv{1, 4, 3};
    nn::BatchNorm2d norm{4};
    nn::Embedding bias{5, 16};
    nn::Linear out{16, 3};

    void members(nn::Visitor& visit) override {
      visit("conv", conv);
      visit("norm", norm);
      visit("bias", bias);
      visit("out", out);
    }

    Tensor forward(const Tensor& images) {
      const Tensor noisy = images + 0.1 * randn_like(images);
      const Tensor features = max_pool2d(norm(conv(noisy)).relu(), 2).flatten(1);
      const Tensor mixed = dropout(features) + bias(randint(0, 5, images.size(0)));
      const Tensor rows = mixed.view({-1, 4, 4});
      const Tensor attended = scaled_dot_product_attention(rows, rows, rows).flatten(1);
      return out(attended * rand(16) + arange(16) * features.detach().mean());
    }
  };

  /// Two backward passes, so that the second adds to the gradients of the first.
  Tensor run() {
    optimizer.zero_grad();
    cross_entropy(net(images), labels).backward();
    Tensor loss = (net(images).gather(1, labels.view({-1, 1})) * tensor({0.5})).square().mean();
    loss.backward();
    nn::clip_grad_norm_(net.parameters(), 1e6);
    optimizer.step();
    return loss;
  }

  /// The tensors that exist before the first step.
  std::vector<Tensor> given() {
    std::vector<Tensor> all = {images, labels};
    for (const auto& [name, tensor] : net.state_dict()) all.push_back(tensor);
    return all;
  }

  Net net;
  optim::Adam optimizer{net.parameters()};
  Tensor images = randn({6, 1, 6, 6});
  Tensor labels = randint(0, 3, {6});
};

}  // namespace retape::testing
