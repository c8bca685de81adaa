#include "compiler/replayed.h"
#include "support/values.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using namespace func;
using In = const Tensor&;

Tensor product(In a, In b) { return (a * b.square()).sum(); }

TEST_CASE("grad picks its arguments by position, and passes out aux and the value") {
  const Tensor a = tensor({1.0, 2.0});
  const Tensor b = tensor({3.0, 4.0});
  CHECK(values(grad(product)(a, b)) == Values{9, 16});
  CHECK(values(grad<1>(product)(a, b)) == Values{6, 16});
  const auto [by_b, by_a] = grad<1, 0>(product)(a, b);
  CHECK(values(cat({by_b, by_a})) == Values{6, 16, 9, 16});

  const auto with_aux = [](In x, int power) {
    return WithAux{x.pow(power).sum(), std::pair{x + 1, power}};
  };
  const auto [slope, aux] = grad(with_aux)(a, 3);
  CHECK(values(slope) == Values{3, 12});
  CHECK((values(aux.first) == Values{2, 3} && aux.second == 3 && !aux.first.requires_grad()));
  const auto [same_slope, returned] = grad_and_value(with_aux)(a, 3);
  CHECK((same_slope.equal(slope) && returned.value.item<double>() == 9));
  CHECK_FALSE(a.requires_grad());
}

TEST_CASE("one tensor counts as two inputs, and as a constant where it is captured") {
  const Tensor x = leaf({2});
  const auto [first, second] = grad<0, 1>(product)(x, x);
  CHECK(values(cat({first, second})) == Values{4, 8});
  CHECK(values(grad([&](In a) { return product(a, x); })(x)) == Values{4});
  CHECK(values(jvp([&](In a) { return product(a, x); }, x, ones_like(x)).second) == Values{4});
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("nested derivatives do not confuse their perturbations") {
  using Derivative = Tensor (*)(const Unary&, In);
  const Derivative modes[] = {[](const Unary& f, In x) { return grad(f)(x); },
                              [](const Unary& f, In x) { return jvp(f, x, ones_like(x)).second; }};
  const Tensor at = tensor(3.0);
  for (const Derivative outer : modes) {
    for (const Derivative inner : modes) {
      CHECK(outer([&](In x) { return x * inner([&](In y) { return x + y; }, x); }, at)
                .item<double>() == 1);
      CHECK(outer([&](In x) { return x * inner([&](In y) { return x * y; }, at); }, at)
                .item<double>() == 6);
      for (const Derivative third : modes) {
        const Unary fifth_power = [](In x) { return x.pow(5); };
        CHECK(outer([&](In x) { return inner([&](In y) { return third(fifth_power, y); }, x); }, at)
                  .item<double>() == 540);
      }
    }
  }
}

TEST_CASE("a result requires grad only if something outside the transform does") {
  const Tensor w = leaf({2});
  const Tensor x = tensor({3.0}, {.dtype = float64});
  const auto with = [](In factor) {
    return [factor](In a) { return (factor * a.square()).sum(); };
  };
  CHECK_FALSE(grad(with(x))(x).requires_grad());
  CHECK_FALSE(hessian(with(x))(x).requires_grad());
  CHECK_FALSE(grad([&](In a) { return grad(with(x))(a).sum(); })(x).requires_grad());
  const auto [grads, losses] = vmap(grad_and_value(with(x)))(x.expand({2, 1}));
  CHECK_FALSE((grads.requires_grad() || losses.requires_grad()));

  vmap(grad(with(w)))(x.expand({2, 1})).sum().backward();
  CHECK(values(w.grad()) == Values{12});
  const NoGrad off;
  CHECK(values(grad(with(w))(x)) == Values{12});
  CHECK_FALSE(grad(with(w))(w).requires_grad());
}

TEST_CASE("the derivative of a tangent by its direction passes through a gradient") {
  const Tensor x = tensor({2.0}, {.dtype = float64});
  const Tensor v = leaf({5});
  jvp(grad([](In a) { return a.pow(3).sum(); }), x, v).second.sum().backward();
  CHECK(values(v.grad()) == Values{12});
}

TEST_CASE("gradients and tangents are the caller's to write to") {
  const Tensor x = ones(2);
  const auto [a, b] = grad<0, 1>([](In p, In q) { return (p + q).sum(); })(x, x);
  a.add_(1);
  CHECK(values(b) == Values{1, 1});
  jvp([](In p) { return p + 1; }, x, x).second.zero_();
  CHECK(values(x) == Values{1, 1});
}

TEST_CASE("a pullback can be called again, and matches a StateDict by name") {
  const auto [outputs, pullback] =
      vjp([](In a, In b) { return StateDict{{"sum", a + b}, {"product", a * b}}; }, tensor({2.0}),
          tensor({3.0}));
  CHECK(values(outputs["product"]) == Values{6});
  for (int call = 0; call < 2; ++call) {
    const auto [by_a, by_b] = pullback({{"product", ones(1)}, {"sum", full(1, 10.0)}});
    CHECK(values(cat({by_a, by_b})) == Values{13, 12});
  }
  CHECK_ERROR(ShapeError, "cotangent 0 has shape",
              pullback({{"product", ones(1)}, {"sum", ones(2)}}));
}

TEST_CASE("a Jacobian has the form of the value, with the inputs' in each place") {
  const Tensor a = doubles({2, 3});
  const Tensor b = doubles({3});
  const auto function = [](In m, In v) {
    return std::vector{m.mv(v).tanh(), v.sum(), ones({2, 0}, v.options())};
  };
  const auto expected = autograd::jacobian(function, std::vector{a, b});
  for (const JacobianOptions& options :
       {JacobianOptions(), JacobianOptions{.chunk_size = 1}, JacobianOptions{.chunk_size = 4}}) {
    for (const auto& blocks :
         {jacrev<0, 1>(function, options)(a, b), jacfwd<0, 1>(function, options)(a, b)}) {
      for (size_t k = 0; k < 3; ++k) {
        CHECK_CLOSE(std::get<0>(blocks[k]), expected[k][0]);
        CHECK_CLOSE(std::get<1>(blocks[k]), expected[k][1]);
      }
    }
  }
  const auto with_aux = [](In v) { return WithAux{v.square(), v + 1}; };
  CHECK_CLOSE(jacfwd(with_aux)(b).aux, b + 1);
  CHECK_CLOSE(hessian(with_aux)(b).aux, b + 1);
  CHECK_CLOSE(std::get<1>(std::get<0>(hessian<0, 1>(product)(b, b))), (2 * b).diag());
}

TEST_CASE("the transforms say what is wrong with a function") {
  const Tensor x = ones(2);
  CHECK_ERROR(ShapeError, "must return a 0-d tensor", grad([](In a) { return a; })(x));
  CHECK_ERROR(DTypeError, "must be a floating-point",
              grad([](In a) { return a.sum(); })(arange(2)));
  CHECK_ERROR(AutogradError, "changed its input 0 in place",
              grad([](In a) { return a.mul_(2).sum(); })(leaf({1}) * 1));
  CHECK_ERROR(DTypeError, "use view_as_real", jacfwd([](In a) { return complex(a, a); })(x));
  CHECK_ERROR(ShapeError, "jvp: a tensor of shape", jvp([](In a) { return a; }, x, ones(3)));
  CHECK(values(grad([&](In) { return x.sum(); })(x)) == Values{0, 0});
}

TEST_CASE("vectorize and is_grads_batched give what the loops do") {
  const Tensor x = doubles({3}).requires_grad_();
  const auto function = [](In a) { return a.cumsum(0).sin() * a[0]; };
  const auto total = [&](In a) { return function(a).sum(); };
  const Tensor expected = autograd::jacobian(function, x);
  CHECK_CLOSE(autograd::jacobian(function, x, {.vectorize = true}), expected);
  CHECK_CLOSE(autograd::hessian(total, x, {.vectorize = true}), autograd::hessian(total, x));
  CHECK(autograd::jacobian(function, x, {.create_graph = true, .vectorize = true}).requires_grad());

  const std::vector<Tensor> rows = autograd::grad(
      {function(x)}, {x, leaf({1})},
      {.grad_outputs = {eye(3, x.options())}, .allow_unused = true, .is_grads_batched = true});
  CHECK_CLOSE(rows[0], expected);
  CHECK_FALSE(rows[1].defined());
  CHECK_ERROR(ValueError, "needs a stack",
              autograd::grad({total(x)}, {x}, {.is_grads_batched = true}));
}

TEST_CASE("a batched backward through a checkpoint or attention draws the forward's numbers") {
  const Tensor x = doubles({4, 2});
  const auto attend = [](In a) {
    return scaled_dot_product_attention(a, a, a, {.dropout_p = 0.5});
  };
  const Unary functions[] = {
      attend,
      [](In a) { return autograd::checkpoint([](In b) { return dropout(b).square(); }, a); }};
  for (const Unary& function : functions) {
    manual_seed(3);
    const Tensor expected = autograd::jacobian(function, x);
    manual_seed(3);
    CHECK_CLOSE(jacrev(function)(x), expected);
    manual_seed(3);
    CHECK_CLOSE(autograd::jacobian(function, x, {.vectorize = true}), expected);
  }
}

Tensor dynamics(In state) {
  const Tensor change = zeros({3}, state.options());
  change[0] = state[1].sin() * state[2];
  change.slice(0, 1).copy_(state.slice(0, 0, 2).exp());
  return change;
}

TEST_CASE("transformed functions are compiled and replayed") {
  const Tensor x = doubles({3});
  const auto energy = [](In a) { return dynamics(a).square().sum(); };
  check_replayed([](In a) { return jacrev(dynamics)(a); }, x);
  const auto with_value = [](In a) {
    const Tensor value = dynamics(a);
    return WithAux{value, value};
  };
  check_replayed([=](In a) { return jacfwd(with_value)(a).aux; }, x);
  check_replayed([](In a) { return jvp(dynamics, a, a).first; }, x);
  check_replayed([=](In all) { return vmap(hessian(energy))(all); }, doubles({5, 3}));
  check_replayed([=](In all) { return vmap(grad(energy), {.in_dims = 1, .chunk_size = 2})(all); },
                 doubles({3, 5}));

  const auto jacobian = compile(jacfwd(dynamics), {.fullgraph = true});
  for (const Tensor& state : doubles({calls_until_replay + 2, 3}).unbind()) {
    CHECK_CLOSE(jacobian(state), autograd::jacobian(dynamics, state));
  }
  CHECK(jacobian.report().replayed_calls > 0);
}

TEST_CASE("a compiled function inside a transform runs eagerly") {
  const auto compiled = compile(dynamics);
  const Tensor x = doubles({3});
  for (int call = 0; call < calls_until_replay; ++call) compiled(x.clone().requires_grad_());
  const auto call = [&](In a) { return compiled(a); };
  CHECK_CLOSE(jacrev(call)(x), jacfwd(dynamics)(x));
  CHECK_CLOSE(hessian(call)(x), hessian(dynamics)(x));
  CHECK(reasons_of(compiled.report()).find("inside a transform") != std::string::npos);
}

}  // namespace
}  // namespace retape::testing
