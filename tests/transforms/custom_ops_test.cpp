#include <cmath>

#include "compiler/replayed.h"
#include "diagnostics/reports.h"
#include "retape/diagnostics/opcheck.h"
#include "retape/diagnostics/profiler.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using namespace func;
using In = const Tensor&;
using C = const Context&;

/// w * x³ on raw host memory.
Tensor raw_cubes(In x, In w) {
  const Tensor values = x.contiguous();
  Tensor y = empty(x.shape(), x.options());
  for (int64_t i = 0; i < x.numel(); ++i) {
    y.data_ptr<double>()[i] = std::pow(values.data_ptr<double>()[i], 3);
  }
  return y * w;
}

TensorList cube_gradients(C c) {
  return {3 * c.input(0).square() * c.input(1) * c.grad(), c.input(0).pow(3) * c.grad()};
}

TensorList cube_tangent(const TangentContext& t) {
  return 3 * t.input(0).square() * t.input(1) * t.of(0) + t.input(0).pow(3) * t.of(1);
}

struct Cube {
  static constexpr const char* name = "cube";
  static Tensor forward(In x, In w) { return raw_cubes(x, w); }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
  }
  static TensorList backward(C c) { return cube_gradients(c); }
};

struct CubeWithRules : Cube {
  static TensorList tangent(const TangentContext& t) { return cube_tangent(t); }
  TensorList batch(const BatchContext& b) const { return call(*this, b.batched(0), b.batched(1)); }
};

int64_t fallbacks_in(FunctionRef<void()> work) {
  const Profiler profiler;
  work();
  int64_t count = 0;
  for (const ProfileRow& row : profiler.rows()) count += row.fallbacks;
  return count;
}

TEST_CASE("a custom op works in all nestings, with its own rules and without") {
  const OnHost on_host;
  const CustomOp plain = custom_op("cube", raw_cubes, cube_gradients);
  const CustomOp ruled = custom_op("cube", raw_cubes, cube_gradients,
                                   {.tangent = cube_tangent, .batch = [&](const BatchContext& b) {
                                      return plain(b.batched(0), b.batched(1));
                                    }});
  const Callback<Tensor(In, In)> ops[] = {plain, [](In x, In w) { return call(Cube(), x, w); },
                                          ruled,
                                          [](In x, In w) { return call(CubeWithRules(), x, w); }};
  const Tensor x = doubles({2, 3});
  for (const auto& op : ops) {
    CAPTURE(&op - ops);
    const Unary function = [&](In a) { return op(a[0].sin(), a[1]); };
    check_first_order(function, x);
    check_second_order(function, x);
    CHECK(fallbacks_in([&] { vmap(hessian(function))(stack({x, x})); }) == (&op - ops < 2 ? 1 : 0));
    // Each sample has its own gradient of an input that all share.
    const auto loss = [&](In w, In a) { return op(a, w).square().sum(); };
    CHECK_CLOSE(vmap(grad(loss), {.in_dims = {std::nullopt, 0}})(x[0], x), 2 * x[0] * x.pow(6));
  }
}

TEST_CASE(
    "an op with a raw backward has first derivatives in every mode, and refuses second ones") {
  const OnHost on_host;
  const CustomOp doubling = raw_doubling<double>(true);
  const Unary function = [&](In a) { return doubling(a.sin()) * a; };
  const Tensor x = doubles({3});
  check_first_order(function, x);
  CHECK_CLOSE(autograd::jvp(function, x, ones_like(x)).product, 2 * (x.cos() * x + x.sin()));
  CHECK(fallbacks_in([&] { jacrev(function)(x); }) == 1);
  CHECK(fallbacks_in([&] { jacfwd(function)(x); }) == 1);
  CHECK_ERROR(AutogradError, "differentiable only once", hessian(function)(x));
  CHECK_ERROR(AutogradError, "differentiable only once", jacrev(jacfwd(function))(x));
  CHECK_ERROR(AutogradError, "differentiable only once", jacfwd(jacfwd(function))(x));

  const CustomOp unmarked = custom_op(
      "unmarked", [](In a) { return a * a; },
      [](C c) { return 2 * c.input(0) * tensor(c.grad().to_vector<double>(), c.grad().shape()); });
  check_first_order(unmarked, x);
}

struct SquareInPlace {
  static constexpr const char* name = "square_in_place";
  static void update(In x) { x.copy_(x * x); }
  static void save(Saver& saver) { saver.input(0); }
  static TensorList backward(C c) { return 2 * c.input(0) * c.grad(); }
};

TEST_CASE("custom ops that write to an input, or return one") {
  const CustomOp dirty = custom_op(
      "exp_",
      [](ForwardContext& c, In x) {
        c.mark_dirty(x);
        c.save(x.exp_());
        return x;
      },
      [](C c) { return c.saved(0) * c.grad(); });
  const CustomOp reversal =
      custom_op("reversal", [](In x) { return x; }, [](C c) { return -c.grad(); });
  const Unary functions[] = {[&](In a) {
                               Tensor y = a.sin();
                               dirty(y.slice(0, 1));
                               return y;
                             },
                             [](In a) {
                               Tensor y = a.sin();
                               call_in_place(SquareInPlace(), y.slice(0, 1));
                               return y;
                             },
                             [&](In a) { return reversal(a) * a.sin(); }};
  const Tensor x = doubles({3});
  for (const Unary& function : functions) {
    CAPTURE(&function - functions);
    check_first_order(function, x);
    check_second_order(function, x);
  }
}

TEST_CASE("vmap finds a custom op's random numbers, captures and uneven results") {
  const auto identity = [](C c) { return c.grad(); };
  const CustomOp noisy = custom_op("noisy", [](In x) { return x + rand_like(x); }, identity);
  const Tensor x = zeros({2, 8});
  CHECK_ERROR(ValueError, "noisy draws random numbers", vmap(noisy)(x));
  CHECK_ERROR(ValueError, "noisy draws random numbers",
              vmap([&](In a) { return a + noisy(x[0]); })(x));
  const Tensor same = vmap(noisy, {.randomness = Randomness::same})(x);
  CHECK_SAME(same[0], same[1]);
  const Tensor different = vmap(noisy, {.randomness = Randomness::different})(x);
  CHECK_FALSE(different[0].equal(different[1]));

  const auto captures = [&](In a) {
    return custom_op("captures", [&](In b) { return a * b; }, identity)(a);
  };
  CHECK_ERROR(ValueError, "captured by a custom op", vmap(captures)(x));
  const CustomOp positive = custom_op("positive", [](In a) { return a[a > 0]; }, identity);
  CHECK_ERROR(ShapeError, "depends on the values", vmap(positive)(tensor({{1., 2.}, {1., -2.}})));
}

std::string failures_with(const CustomOpOptions& rules) {
  const CustomOp op = custom_op(
      "op", [](In a, In b) { return a.sin() * b; },
      [](C c) {
        return TensorList{c.input(0).cos() * c.input(1) * c.grad(), c.input(0).sin() * c.grad()};
      },
      rules);
  std::string failures;
  for (const auto& check : opcheck(op, {random_leaf({3}), random_leaf({3})}).checks) {
    if (check.outcome == OpcheckReport::Outcome::failed)
      failures += check.name + ": " + check.remark;
  }
  const std::vector point{random_leaf({3}), random_leaf({3})};
  CHECK(gradcheck(op, point));
  CHECK(static_cast<bool>(gradcheck(op, point, {.check_forward_ad = true})) == !rules.tangent);
  return failures;
}

TEST_CASE("opcheck and gradcheck find wrong rules") {
  CHECK(failures_with({}).empty());
  CHECK(
      failures_with({.tangent =
                         [](const TangentContext& t) {
                           return t.input(0).cos() * t.input(1) * t.of(0) +
                                  1.0001 * t.input(0).sin() * t.of(1);
                         }})
          .starts_with("tangents against the backward: the tangent of output 0 disagrees with the "
                       "backward: in a random direction of input 1"));
  CHECK(failures_with({.batch = [](const BatchContext& b) {
          return b.batched(0).sin() * b.batched(1).flip(0);
        }}).starts_with("vmap against a loop: if input 1 alone is batched, output 0"));
  CHECK(failures_with({.batch = [](const BatchContext& b) {
          return b.batched(0).sin() * (2 * b.batched(1) - b.batched(1).detach());
        }}).starts_with("vmap against a loop: if input 0 alone is batched, grad of input 1"));
}

TEST_CASE("the tangent check takes rounding for what it is, and opcheck skips what vmap refuses") {
  const auto cancels = [](In x) { return std::vector{x.softmax(0).sum() - 1, x * 2}; };
  CHECK(gradcheck(cancels, random_leaf({5}), {.check_forward_ad = true}));
  const OpcheckReport report = opcheck([](In x) { return x[x > -100]; }, random_leaf({3}));
  CHECK(report);
  CHECK(report.checks.back().outcome == OpcheckReport::Outcome::skipped);
}

TEST_CASE("a batching rule on raw memory serves values, and gives way to a loop for derivatives") {
  const OnHost on_host;
  const CustomOp op = custom_op(
      "cube", raw_cubes, cube_gradients,
      {.batch = [](const BatchContext& b) { return raw_cubes(b.batched(0), b.batched(1)); }});
  const Tensor x = doubles({2, 3});
  const Unary of_first = [&](In a) { return op(a, ones_like(a)); };
  CHECK(fallbacks_in([&] { CHECK_CLOSE(vmap(of_first)(x), x.pow(3)); }) == 0);
  check_first_order(of_first, x);
  // Here the results do require grad, through the second input.
  const auto total = [&](In all) { return vmap([&](In a) { return op(a, a); })(all).sum(); };
  CHECK_CLOSE(grad(total)(x), 4 * x.pow(3));
}

TEST_CASE("a backward that is partly raw, or not linear, gives jacfwd the Jacobian of jacrev") {
  const OnHost on_host;
  const Callback<Tensor(In)> backwards[] = {
      [](In g) { return g + 2 * tensor(g.to_vector<double>(), g.shape()); },
      [](In g) { return g.relu(); }, [](In g) { return g / g.norm(); },
      [](In g) { return g.clamp(-1, 1); }};
  const Tensor x = doubles({3});
  for (const auto& backward : backwards) {
    CAPTURE(&backward - backwards);
    const CustomOp op =
        custom_op("odd", [](In a) { return a.clone(); }, [&](C c) { return backward(c.grad()); });
    CHECK_CLOSE(jacfwd(op)(x), autograd::jacobian(op, x));
  }
}

TEST_CASE("a tangent that is derived from a custom op's backward is compiled") {
  static const CustomOp square = custom_op(
      "square", [](In a) { return a * a; }, [](C c) { return 2 * c.input(0) * c.grad(); });
  check_replayed([](In a) { return jacfwd(square)(a); }, doubles({3}));
}

}  // namespace
}  // namespace retape::testing
