#include "model.h"

namespace retape::testing {
namespace {

/// A complex product, which OpenBLAS computes at any size.
Tensor by_openblas(const Tensor& tokens, const Tensor& weight) {
  const Tensor pairs = tokens.unflatten(-1, {8, 2}).view_as_complex();
  return pairs.matmul(weight.view({8, 8, 2}).view_as_complex()).view_as_real().flatten(-2);
}

}  // namespace

Net::Net(DType dtype) { to(dtype); }

void Net::members(nn::Visitor& v) {
  v("conv", conv);
  v("batch_norm", batch_norm);
  v("grouped", grouped);
  v("widen", widen);
  v("layer_norm", layer_norm);
  v("head", head);
}

Tensor Net::forward(const Tensor& images) {
  const Tensor maps = grouped(max_pool2d(relu(batch_norm(conv(images))), 2));
  Tensor tokens = layer_norm(widen(maps.flatten(2).transpose(1, 2)));
  if (tokens.dtype() == float64) tokens = by_openblas(tokens, widen.weight);
  return head(scaled_dot_product_attention(tokens, tokens, tokens).tanh().mean(1));
}

Tensor Net::loss(const data::Batch& batch) { return cross_entropy(forward(batch[0]), batch[1]); }

Net seeded_net(DType dtype) {
  manual_seed(1);
  return Net(dtype);
}

data::Batch batch_of(BatchSize size, DType dtype) {
  Generator generator(2);
  return {
      randn({size.images, 2, size.height, size.width}, {.generator = &generator, .dtype = dtype}),
      randint(0, 4, {size.images}, {.generator = &generator})};
}

Tensor train_step(Net& net, optim::Optimizer& optimizer, const data::Batch& batch) {
  optimizer.zero_grad();
  Tensor loss = net.loss(batch);
  loss.backward();
  optimizer.step();
  return loss;
}

Tensor train(Net& net, BatchSize size) {
  optim::Adam adam(net.parameters());
  const data::Batch batch = batch_of(size, net.head.weight.dtype());
  for (int step = 0; step < 3; ++step) train_step(net, adam, batch);
  return nn::parameters_to_vector(net.parameters()).detach();
}

Tensor train_seeded_net(BatchSize size, DType dtype) {
  Net net = seeded_net(dtype);
  return train(net, size);
}

bool multiplies_in_openblas(int64_t rows) {
  const Tensor x = ones({rows, 96}, {.dtype = complex64});
  return (matmul(x, x.t()) == 96).all().item<bool>();
}

bool convolves_in_onednn(int64_t height, int64_t width) {
  return (conv2d(ones({3, 32, height, width}), ones({32, 32, 3, 3})) == 288).all().item<bool>();
}

bool learns() {
  for (const DType dtype : {float32, float64}) {
    Net net = seeded_net(dtype);
    optim::Adam adam(net.parameters());
    const data::Batch batch = batch_of(large, dtype);
    const auto before = train_step(net, adam, batch).item<double>();
    if (!(net.loss(batch).item<double>() < before)) return false;
  }
  return multiplies_in_openblas() && convolves_in_onednn();
}

}  // namespace retape::testing
