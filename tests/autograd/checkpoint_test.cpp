#include "retape/diagnostics/gradcheck.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using autograd::checkpoint;

Tensor random_leaf(const Shape& shape) {
  return randn(shape, {.dtype = float64, .requires_grad = true});
}

TEST_CASE("a checkpoint gives the same gradients, random numbers included") {
  const Tensor x = random_leaf({4, 3});
  const Tensor w = random_leaf({3, 3});
  int calls = 0;
  const auto block = [&](const Tensor& h) {
    ++calls;
    return (h.mm(w).tanh() * rand_like(h)).sin();
  };
  const auto run = [&](const auto& model) {
    manual_seed(1);
    const Tensor loss = model(x).sum();
    const Tensor between = rand(1);
    std::vector<Tensor> results = autograd::grad({loss}, {x, w});
    results.push_back(cat({between, rand(1)}));
    return results;
  };
  const auto expected = run([&](const Tensor& h) { return block(block(h)); });
  calls = 0;
  const auto actual = run([&](const Tensor& h) { return checkpoint(block, checkpoint(block, h)); });
  CHECK(calls == 4);
  for (size_t i = 0; i < expected.size(); ++i) CHECK_SAME(actual[i], expected[i]);
}

TEST_CASE("a checkpoint keeps no activation until backward, and none after") {
  const Tensor x = random_leaf({3});
  std::vector<Tensor> activations;
  const auto holders = [&] { return activations.back().impl().storage->use_count(); };
  const auto block = [&](const Tensor& h) {
    const Tensor inner = h.exp();
    activations.push_back(inner.detach());
    return inner.sin().sum();
  };
  const Tensor plain = block(x);
  CHECK(holders() > 1);
  const Tensor loss = checkpoint(block, x);
  CHECK(holders() == 1);
  loss.backward();
  CHECK(activations.size() == 3);
  CHECK(holders() == 1);
  CHECK_ERROR(AutogradError, "retain_graph", loss.backward());
}

TEST_CASE("checkpoints nest, take gradients inside, and have second derivatives") {
  const auto inner = [](const Tensor& a, const Tensor& b) { return (a * b).tanh().max(0); };
  const auto outer = [=](const Tensor& a, const Tensor& b) {
    const Tensor top = checkpoint(inner, a.sin(), b).values;
    return top * autograd::grad({top.sum()}, {b}, {.create_graph = true})[0];
  };
  const auto f = [&](const Tensor& a, const Tensor& b) { return checkpoint(outer, a, b).exp(); };
  const std::vector<Tensor> inputs = {random_leaf({2, 2}), random_leaf({2})};
  CHECK(gradcheck(f, inputs));
  CHECK(gradgradcheck(f, inputs));
}

TEST_CASE("a checkpoint trains what it captures even if no input requires grad") {
  const Tensor w = tensor({2.0}, {.requires_grad = true});
  checkpoint([&](const Tensor& x) { return w * w * x; }, tensor({3.0})).backward();
  CHECK(values(w.grad()) == Values{12});
}

TEST_CASE("a checkpoint notices when a second run would differ") {
  const Tensor x = random_leaf({3}).clone();
  const Tensor w = ones(3, x.options());
  const auto scale = [&](const Tensor& h) { return (h * w).sum(); };
  const Tensor after_captured_write = checkpoint(scale, x);
  w.mul_(2);
  CHECK_ERROR(AutogradError, "changed in place by mul", after_captured_write.backward());
  const Tensor after_input_write = checkpoint(scale, x);
  x.add_(1);
  CHECK_ERROR(AutogradError, "changed in place by add", after_input_write.backward());

  int64_t length = 3;
  const auto shrinking = [&](const Tensor& h) { return h.narrow(0, 0, length--).sin().sum(); };
  CHECK_ERROR(AutogradError, "the same ops both times", checkpoint(shrinking, x).backward());
  CHECK(is_grad_enabled());
}

TEST_CASE("a checkpoint runs again under the autocast that it first had") {
  const Tensor w = randn({3, 3}, {.requires_grad = true});
  const auto block = [&](const Tensor& h) { return h.mm(w).sin(); };
  const Tensor x = randn({2, 3});
  const auto mixed = [&](const auto& model) {
    const Autocast scope(x.device(), {.dtype = bfloat16});
    return model().sum();
  };
  CHECK_SAME(autograd::grad({mixed([&] { return checkpoint(block, x); })}, {w})[0],
             autograd::grad({mixed([&] { return block(x); })}, {w})[0]);
}

TEST_CASE("a second run gets one handle for one tensor, and may write to a buffer again") {
  const Tensor w = leaf({1});
  const Tensor x = w * 1;
  const Tensor buffer = zeros_like(w);
  const auto f = [&](const Tensor& a, const Tensor& b, const Tensor& parameter) {
    return a * buffer.fill_(a.is_same(b) && parameter.is_same(w) ? 2 : 1);
  };
  checkpoint(f, x, x, w).backward();
  CHECK(values(w.grad()) == Values{2});
}

}  // namespace
}  // namespace retape
