#include "retape/custom_op.h"

#include "retape/diagnostics/gradcheck.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

Tensor pair() { return tensor({1.0, 2.0}, {.dtype = float64, .requires_grad = true}); }

Tensor pass_on(const Context& c) { return c.grad(); }
Tensor copy_of(const Tensor& x) { return x.clone(); }

/// x / max(x), with the maximum taken as a constant, and where that was.
struct Rescale {
  static constexpr const char* name = "rescale";

  static TensorList forward(ForwardContext& c, const Tensor& x) {
    const auto [peak, where] = x.max(0);
    c.save_value(peak.item<double>());
    c.save_value(std::string("note"));
    c.mark_non_differentiable(peak);
    return {x / peak, peak, where};
  }
  static TensorList backward(const Context& c) {
    CHECK(c.value<std::string>(1) == "note");
    CHECK_ERROR(AutogradError, "rescale: saved value 0 is of another type", c.value<int>(0));
    CHECK_ERROR(AutogradError, "but it saved 2", c.value<int>(2));
    CHECK_FALSE(c.has_grad(1));
    return c.grad(0) / c.value<double>(0);
  }
};

/// Writes exp(x) * scale to x, which comes second.
struct ExpInPlace {
  static constexpr const char* name = "exp_in_place";

  static Tensor forward(ForwardContext& c, const Tensor& scale, const Tensor& x) {
    c.mark_dirty(x);
    c.save(x.exp_().mul_(scale), scale);
    return x;
  }
  static TensorList backward(const Context& c) {
    return {c.grad() * c.saved(0) / c.saved(1), c.grad() * c.saved(0)};
  }
};

TEST_CASE("an op from two lambdas has derivatives of any order") {
  const CustomOp scaled_exp = custom_op(
      "scaled_exp", [](const Tensor& x, const Tensor& a) { return (a * x).exp(); },
      [](const Context& c) {
        const Tensor g = c.grad() * c.output();
        return TensorList{g * c.input(1), g * c.input(0)};
      });
  const std::vector<Tensor> inputs = {pair(), tensor(0.5, {.requires_grad = true})};
  CHECK(scaled_exp(inputs[0], inputs[1]).grad_fn()->name() == "scaled_exp");
  CHECK(gradcheck(scaled_exp, inputs));
  CHECK(gradgradcheck(scaled_exp, inputs));
  CHECK_ERROR(ValueError, "scaled_exp: the function takes 2 tensors", scaled_exp(pair()));
}

TEST_CASE("a forward is told which inputs will want a gradient, and a backward which do") {
  std::vector<bool> told;
  const CustomOp op = custom_op(
      "plus",
      [&](ForwardContext& c, const Tensor& a, const Tensor& b, const Tensor& absent) {
        told = {c.wants(0), c.wants(1), c.wants(2), is_grad_enabled()};
        c.save(absent);
        return a + b;
      },
      [&](const Context& c) {
        told = {c.wants(0), c.wants(1), c.saved(0).defined()};
        return TensorList{c.grad(), c.grad(), Tensor()};
      });
  const Tensor a = pair();
  op(a, ones(2), Tensor());
  CHECK(told == std::vector{true, false, false, false});
  const Tensor b = pair();
  autograd::grad({op(a, b, Tensor()).sum()}, {b});
  CHECK(told == std::vector{false, true, false});
  const NoGrad off;
  op(a, b, Tensor());
  CHECK(told == std::vector{false, false, false, false});
}

TEST_CASE("a forward keeps plain values, and marks results as constant") {
  const Tensor x = pair();
  const TensorList results = call_all(Rescale(), InputList(x));
  CHECK_FALSE(results[1].requires_grad());
  results[0].sum().backward();
  CHECK(values(x.grad()) == Values{0.5, 0.5});
}

TEST_CASE("a dirty input takes the op into its history, also through a view") {
  const auto whole = [](const Tensor& scale, const Tensor& x) {
    const Tensor copy = x.clone();
    CHECK(call(ExpInPlace(), scale, copy).is_same(copy));
    return copy;
  };
  const auto part = [](const Tensor& scale, const Tensor& x) {
    const Tensor copy = cat({x, x * 2});
    call(ExpInPlace(), scale, copy.slice(0, 1, 3));
    return copy;
  };
  CHECK(gradgradcheck(whole, {pair(), pair()}));
  CHECK(gradcheck(part, {pair(), pair()}));
  CHECK(gradgradcheck(part, {pair(), pair()}));

  const Tensor leaf = pair();
  CHECK_ERROR(AutogradError, "a leaf that requires grad", call(ExpInPlace(), pair(), leaf));
  CHECK(values(leaf) == Values{1, 2});
  const Tensor saved = leaf.exp();
  call(ExpInPlace(), pair(), saved);
  CHECK_ERROR(AutogradError, "changed in place by exp_in_place", saved.sum().backward());
}

TEST_CASE("a write that is not declared, or not returned, is an error") {
  const auto sneaky = custom_op("sneaky", [](const Tensor& x) { return x.mul_(2) + 0; }, pass_on);
  CHECK_ERROR(AutogradError, "sneaky: its forward changed input 0 with mul",
              sneaky(pair().clone()));
  const auto withheld = [](ForwardContext& c, const Tensor& x) {
    c.mark_dirty(x);
    return x.clone();
  };
  CHECK_ERROR(AutogradError, "must be among the results",
              custom_op("withheld", withheld, pass_on)(pair().clone()));
}

TEST_CASE("an input that is returned as it is gets the op's backward, and refuses writes") {
  const auto reverse = custom_op(
      "reverse", [](const Tensor& x) { return x; }, [](const Context& c) { return -c.grad(); });
  const Tensor x = pair();
  const Tensor y = reverse(x);
  CHECK(x.is_leaf());
  CHECK_ERROR(AutogradError, "inside a custom op", y.mul_(2));
  CHECK_ERROR(AutogradError, "inside a custom op", y[0].mul_(2));
  y.view({2, 1}).sum().backward();
  CHECK(values(x.grad()) == Values{-1, -1});
}

TEST_CASE("a once-differentiable op throws under create_graph") {
  const auto op = custom_op("raw", copy_of, pass_on, {.once_differentiable = true});
  const Tensor x = pair();
  CHECK_ERROR(AutogradError, "raw: this op is differentiable only once",
              op(x).sum().backward({.create_graph = true}));
  op(x).sum().backward();
  CHECK(values(x.grad()) == Values{1, 1});
}

TEST_CASE("a backward that returns the wrong thing is caught by name") {
  const auto run = [](const auto& backward) {
    custom_op("faulty", copy_of, backward)(pair()).sum().backward();
  };
  CHECK_ERROR(AutogradError, "faulty: its backward gave 2 gradients for 1 inputs",
              run([](const Context& c) { return TensorList{c.grad(), c.grad()}; }));
  CHECK_ERROR(AutogradError, "faulty: its backward gave a gradient of shape (3,)",
              run([](const Context&) { return ones(3); }));
  CHECK_ERROR(AutogradError, "faulty: its backward reads saved tensor 2",
              run([](const Context& c) { return c.saved(2); }));
  if (!get_default_device().is_cpu()) {
    CHECK_ERROR(AutogradError, "faulty: its backward gave a gradient on cpu",
                run([](const Context& c) { return c.grad().cpu(); }));
  }
}

TEST_CASE("a result that shares its elements is not used once they have changed") {
  const Tensor input = pair().clone();
  const Tensor same = custom_op("same", [](const Tensor& x) { return x; }, pass_on)(input);
  input.mul_(3);
  CHECK_ERROR(AutogradError, "same: its result shows the elements of an input", same.sum());

  const auto twice = [](const Tensor& x) { return std::vector<Tensor>(2, x.clone()); };
  CHECK_ERROR(AutogradError, "inside a custom op",
              custom_op("twice", twice, pass_on)(pair()).mul_(3));
}

TEST_CASE("a backward can differentiate what was saved") {
  const auto by_input = [](const Context& c) {
    const GradMode on(true);
    return autograd::grad({c.input(0).sin()}, {c.input(0)}, {{c.grad()}})[0];
  };
  CHECK(gradcheck(custom_op("sine", [](const Tensor& x) { return x.sin(); }, by_input), pair()));

  const auto with_tape = [](ForwardContext& c, const Tensor& x) {
    const GradMode on(true);
    const Tensor inner = x.detach().requires_grad_();
    const Tensor y = inner.sin();
    c.save(inner, y);
    return y.detach();
  };
  const auto by_tape = [](const Context& c) {
    return autograd::grad({c.saved(1)}, {c.saved(0)}, {{c.grad()}, true})[0];
  };
  CHECK(gradcheck(custom_op("sine", with_tape, by_tape), pair()));
}

struct Affine {
  static constexpr const char* name = "affine";
  static Tensor forward(const Tensor& x, const Tensor& gain) {
    return gain.defined() ? x * gain : x * 2;
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
  }
  static TensorList backward(const Context& c) {
    if (!c.input(1).defined()) return {c.grad() * 2, Tensor()};
    return {c.grad() * c.input(1), c.grad() * c.input(0)};
  }
};

TEST_CASE("an op of either kind takes an absent input") {
  const auto from_lambdas = custom_op("affine", Affine::forward, Affine::backward);
  const Tensor x = tensor({1.0}, {.requires_grad = true});
  for (const bool create_graph : {false, true}) {
    for (const Tensor& y : {call(Affine(), x, Tensor()), from_lambdas(x, Tensor())}) {
      CHECK_SAME(autograd::grad({y}, {x}, {.create_graph = create_graph})[0], tensor({2.0}));
    }
  }
  CHECK_ERROR(ValueError, "add: input 1 is an undefined tensor", x + Tensor());
}

}  // namespace
}  // namespace retape
