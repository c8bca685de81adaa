#include <memory>

#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

Tensor leaf_pair() { return tensor({1.0, 2.0}, {.requires_grad = true}); }

TEST_CASE("hooks see the whole gradient, in order, and may replace it") {
  const Tensor x = leaf_pair();
  const Tensor y = x * 2;
  std::vector<Values> seen;
  y.register_hook([&](const Tensor& grad) { seen.push_back(values(grad)); });
  y.register_hook([](const Tensor& grad) { return grad * 10; });
  y.register_hook([&](const Tensor& grad) { seen.push_back(values(grad)); });
  x.register_hook([](const Tensor& grad) { return grad + 1; });
  (y * y + y).sum().backward();
  CHECK(seen == std::vector<Values>{{5, 9}, {50, 90}});
  CHECK(values(x.grad()) == Values{101, 181});
}

TEST_CASE("a hook on one result of an op sees that result's gradient alone") {
  const Tensor x = leaf_pair();
  const std::vector<Tensor> parts = x.unbind(0);
  int unused_calls = 0;
  parts[0].register_hook([&](const Tensor&) { ++unused_calls; });
  parts[1].register_hook([](const Tensor& grad) { return -grad; });
  parts[1].backward();
  CHECK(unused_calls == 0);
  CHECK(values(x.grad()) == Values{0, -1});
}

TEST_CASE("a hook can be removed, also by itself") {
  const Tensor x = leaf_pair();
  int calls = 0;
  HookHandle once;
  once = x.register_hook([&](const Tensor&) {
    ++calls;
    once.remove();
  });
  HookHandle never = x.register_hook([](const Tensor& grad) { return grad * 0; });
  never.remove();
  never.remove();
  x.sum().backward();
  x.sum().backward();
  CHECK(calls == 1);
  CHECK(values(x.grad()) == Values{2, 2});
}

TEST_CASE("autograd::grad runs a leaf's hooks, but none that follow accumulation") {
  const Tensor x = leaf_pair();
  std::vector<Values> accumulated;
  x.register_hook([](const Tensor& grad) { return grad * 3; });
  x.register_post_accumulate_grad_hook([&](const Tensor& leaf) {
    CHECK(leaf.is_same(x));
    accumulated.push_back(values(leaf.grad()));
  });
  CHECK(values(autograd::grad({x.sum()}, {x})[0]) == Values{3, 3});
  x.sum().backward();
  x.sum().backward();
  CHECK(accumulated == std::vector<Values>{{3, 3}, {6, 6}});
}

TEST_CASE("a leaf keeps its hooks when its dtype changes") {
  const Tensor x = leaf_pair();
  x.register_hook([](const Tensor& grad) { return grad * 3; });
  x.set_data(x.detach().to(float64));
  x.sum().backward();
  CHECK(values(x.grad()) == Values{3, 3});
}

TEST_CASE("a hook stays with the value that a tensor had, and retain_grad follows a write") {
  const Tensor y = leaf_pair().clone();
  Values before_write;
  y.register_hook([&](const Tensor& grad) { before_write = values(grad); });
  y.retain_grad();
  y.mul_(5).sum().backward();
  CHECK(before_write == Values{5, 5});
  CHECK(values(y.grad()) == Values{1, 1});
}

TEST_CASE("retain_grad accumulates what the hooks leave") {
  const Tensor x = leaf_pair();
  const Tensor y = x * 2;
  CHECK_FALSE(y.retains_grad());
  y.retain_grad();
  y.register_hook([](const Tensor& grad) { return grad * 3; });
  y.sum().backward({.retain_graph = true});
  const Tensor first = y.grad();
  y.sum().backward();
  CHECK(values(first) == Values{3, 3});
  CHECK(values(y.grad()) == Values{6, 6});
  y.set_grad({});
  CHECK_FALSE(y.grad().defined());
  x.retain_grad();
  CHECK_FALSE(x.retains_grad());
}

TEST_CASE("retain_grad follows a view that changes its shape or its root") {
  const Tensor root = ones({2, 3}, {.requires_grad = true}).clone();
  const Tensor row = root.narrow(0, 0, 1);
  row.retain_grad();
  root.mul_(2);
  row.t_();
  (row * 4).sum().backward();
  CHECK_SAME(row.grad(), full({3, 1}, 4.0));
}

TEST_CASE("a retained gradient with a history does not keep its tape alive") {
  bool freed = false;
  {
    const Tensor y = leaf_pair().exp();
    y.register_hook(
        [flag = std::shared_ptr<bool>(&freed, [](bool* f) { *f = true; })](const Tensor&) {});
    y.retain_grad();
    (y * y).sum().backward({.create_graph = true, .inputs = {y}});
    CHECK(y.grad().requires_grad());
  }
  CHECK(freed);
}

TEST_CASE("hooks refuse what they cannot do, and an exception in one passes through") {
  const auto keep = [](const Tensor&) {};
  CHECK_ERROR(AutogradError, "does not require grad", ones(2).register_hook(keep));
  CHECK_ERROR(AutogradError, "does not require grad", ones(2).retain_grad());
  CHECK_ERROR(AutogradError, "only a leaf",
              (leaf_pair() * 2).register_post_accumulate_grad_hook(keep));
  const Tensor x = leaf_pair();
  HookHandle hook = x.register_hook([](const Tensor& grad) { return grad.sum(); });
  CHECK_ERROR(AutogradError, "may change only the values", x.sum().backward());
  hook.remove();
  hook = x.register_hook([](const Tensor&) { throw std::logic_error("from the hook"); });
  CHECK_THROWS_AS(x.sum().backward(), std::logic_error);
  hook.remove();
  CHECK(is_grad_enabled());
  x.sum().backward();
  CHECK(values(x.grad()) == Values{1, 1});
}

TEST_CASE("backward with inputs fills those alone, and runs only what leads to them") {
  const Tensor a = leaf_pair();
  const Tensor b = leaf_pair();
  const Tensor middle = a * 3;
  const Tensor aside = b * 2;
  bool ran_aside = false;
  aside.register_hook([&](const Tensor&) { ran_aside = true; });
  const Tensor loss = (middle * aside).sum();
  loss.backward({.retain_graph = true, .inputs = {middle}});
  CHECK(values(middle.grad()) == Values{2, 4});
  CHECK_FALSE(a.grad().defined());
  loss.backward({.inputs = {a, a}});
  CHECK(values(a.grad()) == Values{6, 12});
  CHECK_FALSE(b.grad().defined());
  autograd::grad({a.sum(), aside}, {a}, {{Tensor(), ones(2)}});
  CHECK_FALSE(ran_aside);
  CHECK_ERROR(AutogradError, "input 0 does not require grad",
              a.sum().backward({.inputs = {ones(2)}}));
}

TEST_CASE("several roots share one pass") {
  const Tensor x = leaf_pair();
  const Tensor square = x * x;
  autograd::backward({square.sum(), square}, {Tensor(), tensor({10.0, 100.0})});
  CHECK(values(x.grad()) == Values{22, 404});
  CHECK(values(autograd::grad({leaf_pair().sum()}, {x}, {.materialize_grads = true})[0]) ==
        Values{0, 0});
}

TEST_CASE("saved tensors can be packed") {
  const Tensor x = tensor({1.0, 1.001}, {.requires_grad = true});
  Tensor y;
  {
    const autograd::SavedTensorHooks halved([](const Tensor& saved) {
      return [small = saved.to(bfloat16), dtype = saved.dtype()] { return small.to(dtype); };
    });
    y = (x * x * 3).sum();
  }
  y.backward();
  CHECK(values(x.grad()) == Values{6, 6});

  const autograd::SavedTensorHooks wrong([](const Tensor& t) { return [t] { return t.sum(); }; });
  CHECK_ERROR(AutogradError, "did not give back", x.sin().sum().backward());
}

TEST_CASE("inference mode records nothing, and marks what it makes") {
  const Tensor x = leaf_pair();
  const Tensor plain = ones(2);
  Tensor made;
  {
    const InferenceMode inference;
    const GradMode futile(true);
    made = x * 2;
    made.add_(1);
    plain.add_(1);
    CHECK(is_inference_mode_enabled());
    CHECK_FALSE(plain.view({1, 2}).is_inference());
    const InferenceMode pause(false);
    CHECK((x * 2).requires_grad());
  }
  CHECK(is_grad_enabled());
  CHECK_FALSE(made.requires_grad());
  CHECK(made[0].is_inference());
  CHECK_ERROR(AutogradError, "mul: its gradient needs a tensor that was made in inference",
              x * made);
  CHECK_ERROR(AutogradError, "cannot be changed outside", made.add_(1));
  CHECK_ERROR(AutogradError, "made in inference mode", made.requires_grad_());
  (x * made.clone() + made).sum().backward();
  CHECK(values(x.grad()) == Values{3, 5});
}

}  // namespace
}  // namespace retape
