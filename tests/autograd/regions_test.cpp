// Loops that read or write a few elements of a large tensor at each step.

#include <functional>

#include "retape/ops/interceptor.h"
#include "retape/retape.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

using Step = std::function<Tensor(const Tensor& x, int64_t i)>;

Tensor leaf(const Shape& shape) { return randn(shape, {.dtype = float64, .requires_grad = true}); }

/// Each takes a tensor of shape (2, n, 3), and uses its part `i`.
std::vector<std::pair<std::string, Step>> steps() {
  return {
      {"row", [](const Tensor& x, int64_t i) { return x(Slice(), i).sin(); }},
      {"element", [](const Tensor& x, int64_t i) { return x(1, i, 2).sin(); }},
      {"slice", [](const Tensor& x, int64_t i) { return x(0, Slice(i, i + 2)).sin(); }},
      {"transposed",
       [](const Tensor& x, int64_t i) { return x(0).t()(newaxis, Slice(), i).sin(); }},
      {"permuted", [](const Tensor& x, int64_t i) { return x.permute({1, 2, 0})(i).sin(); }},
      {"flattened", [](const Tensor& x, int64_t i) { return x.view(-1)(i).sin(); }},
      {"strided", [](const Tensor& x, int64_t i) { return x.as_strided({2}, {1}, i).sin(); }},
      {"index tensor", [](const Tensor& x, int64_t i) { return x(Slice(), tensor({i, i})).sin(); }},
      {"write",
       [](const Tensor& x, int64_t i) {
         x(Slice(), i) = x(Slice(), i - 1).clone().sin();
         return x(0, i).clone();
       }},
      {"update",
       [](const Tensor& x, int64_t i) {
         x(1, i) *= x(0, i - 1).clone();
         return x(1, i - 1).clone();
       }},
      {"write by index tensor",
       [](const Tensor& x, int64_t i) {
         x(Slice(), tensor({i})) = x(Slice(), tensor({i - 1})).sin();
         return x(0, i).clone();
       }},
  };
}

Tensor loop(const Step& step, const Tensor& start) {
  const Tensor x = start.clone();
  Tensor sum = zeros({}, start.options());
  for (int64_t i = 0; i < x.size(1); ++i) sum = sum + step(x, i).sum() * (i + 1);
  return sum + x.square().sum();
}

TEST_CASE("loops over parts have right gradients of first and second order") {
  for (const auto& [name, step] : steps()) {
    INFO(name);
    const auto f = [&run = step](const Tensor& x) { return loop(run, x); };
    CHECK(gradcheck(f, leaf({2, 4, 3})));
    CHECK(gradgradcheck(f, leaf({2, 3, 3})));
    if (name != "flattened" && name != "strided") CHECK(gradcheck(f, leaf({3, 4, 2}).T()));
  }
}

/// Counts the elements that a backward pass hands from node to node or writes.
struct Traffic final : Interceptor {
  TensorList forward(const OpCall& call) override {
    TensorList results = call.run(call.inputs);
    if (!call.op.returns_views) elements += results[0].numel();
    return results;
  }
  TensorList backward(const OpInfo& /*op*/, const Context& c,
                      FunctionRef<TensorList()> run) override {
    const void* given = c.grad().data_ptr();
    TensorList grads = run();
    for (const Tensor& grad : grads) {
      if (grad.defined() && grad.data_ptr() != given) elements += grad.numel();
    }
    return grads;
  }
  int64_t elements = 0;
};

int64_t traffic(const Step& step, int64_t length, bool create_graph) {
  const Tensor x = leaf({2, length, 3});
  const Tensor loss = loop(step, x);
  Traffic counter;
  const InterceptorScope scope(counter);
  const Tensor grad = autograd::grad({loss}, {x}, {.create_graph = create_graph})[0];
  if (create_graph) grad.sum().backward();
  return counter.elements;
}

TEST_CASE("the backward of a loop over parts touches elements in step with its length") {
  for (const auto& [name, step] : steps()) {
    for (const bool create_graph : {false, true}) {
      INFO(name, ", create_graph: ", create_graph);
      CHECK(traffic(step, 100, create_graph) < 12 * traffic(step, 10, create_graph));
    }
  }
}

// Its second derivative writes through the view, and so costs as much as the view.
TEST_CASE("an index tensor reads through a view without zeros of that view's size") {
  const Step step = [](const Tensor& x, int64_t i) { return x(1, tensor({i, i})).sin(); };
  const auto f = [&](const Tensor& x) { return loop(step, x); };
  CHECK(gradcheck(f, leaf({2, 4, 3})));
  CHECK(gradgradcheck(f, leaf({2, 3, 3})));
  CHECK(traffic(step, 100, false) < 12 * traffic(step, 10, false));
}

TEST_CASE("a view between a read and its base still shows its own gradient") {
  const Tensor x = leaf({2, 2});
  const Tensor hooked = x[0];
  const Tensor retained = x[0];
  const Tensor asked = x[1];
  Tensor seen;
  hooked.register_hook([&](const Tensor& grad) {
    seen = grad;
    return grad * 10;
  });
  retained.retain_grad();
  const Tensor loss = hooked[1] + 2 * retained[0] + 3 * asked[0] + x.sum();
  const std::vector<Tensor> grads =
      autograd::grad({loss}, {asked, x, asked}, {.retain_graph = true});
  const TensorOptions wide = x.options();
  CHECK_SAME(grads[0], tensor({3, 0}, wide));
  CHECK_SAME(grads[1], tensor({{3, 11}, {4, 1}}, wide));
  CHECK_SAME(grads[2], grads[0]);
  CHECK_SAME(seen, tensor({0, 1}, wide));
  loss.backward();
  CHECK(retained.grad()[0].item<double>() >= 2);
  CHECK(retained.grad()[1].item<double>() == 0);
}

TEST_CASE("a gradient that others can see is not written in place") {
  const Tensor x = leaf({3});
  const Tensor y = x.clone();
  const Tensor first = y[0] * 2;
  y[1] = 5;
  y[tensor({2})] = first;
  Tensor seen;
  y.register_hook([&](const Tensor& grad) { seen = grad; });
  const Tensor seed = ones_like(x);
  for (int pass = 0; pass < 2; ++pass) {
    CHECK_SAME(autograd::grad({y}, {x}, {.grad_outputs = {seed}, .retain_graph = true})[0],
               tensor({3, 0, 0}, x.options()));
    CHECK_SAME(seed, ones_like(x));
    CHECK_SAME(seen, ones_like(x));
  }
}

}  // namespace
}  // namespace retape
