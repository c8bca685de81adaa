#include <functional>

#include "model.h"
#include "support/check.h"

namespace retape::testing {
namespace {

/// Each element's bits are compared, so that not even the sign of a zero may differ.
bool same_bits(const Tensor& a, const Tensor& b) {
  return save_to_bytes({{"", a}}) == save_to_bytes({{"", b}});
}

TEST_CASE("training repeats to the bit at each thread count, whatever is cached") {
  for (const DType dtype : {float32, float64}) {
    for (const int threads : {1, 2, 3}) {
      set_num_threads(threads);
      cpu::empty_cache();
      const Tensor first = train_seeded_net(large, dtype);
      CHECK(same_bits(train_seeded_net(large, dtype), first));
    }
  }
}

struct Function {
  const char* name;
  std::function<Tensor(const Tensor&)> of;
};

/// The result and the input's gradient, on sizes that no thread count divides.
Tensor outcome(const Function& function, DType dtype) {
  manual_seed(4);
  const Tensor x = randn({7, 11, 53, 59}, {.dtype = dtype, .requires_grad = true});
  const Tensor y = function.of(x);
  y.backward(randn_like(y));
  return cat({y.detach().flatten(), x.grad().flatten()});
}

TEST_CASE("these give the same bits at every thread count") {
  const Function functions[] = {
      {"random", [](const Tensor& x) { return dropout(x + rand_like(x)); }},
      {"pointwise", [](const Tensor& x) { return gelu(x).exp() * x.sin() / (x[0].tanh() + 2); }},
      {"strided", [](const Tensor& x) { return x.transpose(1, 3).contiguous().sigmoid(); }},
      {"sum", [](const Tensor& x) { return x.sum(); }},
      {"sum of rows", [](const Tensor& x) { return x.sum(-1); }},
      {"sum of columns", [](const Tensor& x) { return x.view({-1, 59}).sum(0); }},
      {"variance", [](const Tensor& x) { return x.var(1) + x.var(); }},
      {"norm", [](const Tensor& x) { return x.norm(); }},
      {"cumsum", [](const Tensor& x) { return x.flatten().cumsum(0); }},
      {"softmax", [](const Tensor& x) { return softmax(x, 1) + log_softmax(x, -1); }},
      {"sort", [](const Tensor& x) { return x.sort().values; }},
      {"indexing", [](const Tensor& x) { return x.flatten()[randint(0, 1000, {200000})]; }},
      {"embedding",
       [](const Tensor& x) { return embedding(randint(0, 50, {5000}), x.view({-1, 59})); }},
      {"pooling", [](const Tensor& x) { return max_pool2d(x, 3) + avg_pool2d(x, 3); }},
      {"loss", [](const Tensor& x) { return cross_entropy(x, randint(0, 11, {7, 53, 59})); }},
  };
  for (const Function& function : functions) {
    for (const DType dtype : {float32, float64}) {
      set_num_threads(1);
      const Tensor alone = outcome(function, dtype);
      for (const int threads : {2, 5}) {
        INFO(fmt::format("{} in {} on {} threads", function.name, dtype, threads));
        set_num_threads(threads);
        CHECK(same_bits(outcome(function, dtype), alone));
      }
    }
  }
}

TEST_CASE("the rest differ only by rounding") {
  const auto gradients = [](int threads) {
    set_num_threads(threads);
    Net net = seeded_net();
    std::vector<Tensor> all;
    for (const Tensor& grad : autograd::grad({net.loss(batch_of(large))}, net.parameters())) {
      all.push_back(grad.flatten());
    }
    return cat(all);
  };
  CHECK_CLOSE(gradients(3), gradients(1));
}

}  // namespace
}  // namespace retape::testing
