#include <map>
#include <string>

#include "retape/diagnostics/anomaly.h"
#include "retape/diagnostics/profiler.h"
#include "retape/ops/linalg.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using func::Randomness;
using func::vmap;
using In = const Tensor&;

TEST_CASE("vmap maps over the dims that in_dims names, and puts the samples at out_dims") {
  const Tensor a = doubles({2, 5, 3});
  const Tensor b = doubles({3});
  const auto scaled = [](In x, In y, double by) { return (x * y).sum(1) * by; };
  const Tensor expected = (a * b).sum(2) * 2;
  CHECK_CLOSE(vmap(scaled, {.in_dims = {1, shared, shared}})(a, b, 2.0), expected.t());
  CHECK_CLOSE(vmap(scaled, {.in_dims = {-2, shared, shared}, .out_dims = -1})(a, b, 2.0), expected);

  const auto both = [](In x, In y) { return std::tuple{x.sum(), y * 2, y}; };
  const auto [sums, doubled, kept] =
      vmap(both, {.in_dims = {0, shared}, .out_dims = {0, 1, shared}})(a, b);
  CHECK_CLOSE(sums, a.sum({1, 2}));
  CHECK_CLOSE(doubled, (b * 2).unsqueeze(1).expand({3, 2}));
  CHECK_SAME(kept, b);
}

TEST_CASE("vmap takes and gives containers") {
  const StateDict state{{"w", doubles({4, 3})}, {"b", doubles({4})}};
  const std::vector<Tensor> list{doubles({4, 3}), doubles({4, 3})};
  const auto [dict, top] = vmap([](const StateDict& s, const std::vector<Tensor>& xs) {
    return std::pair{StateDict{{"y", s["w"].dot(xs[0]) + s["b"]}}, xs[1].max(0)};
  })(state, list);
  CHECK_CLOSE(dict["y"], (state["w"] * list[0]).sum(1) + state["b"]);
  CHECK_SAME(top.indices, list[1].argmax(1));
}

TEST_CASE("nested vmaps keep their samples apart") {
  const Tensor a = doubles({3, 2});
  const Tensor b = doubles({4, 2});
  const auto all_pairs = vmap([&](In x) { return vmap([&](In y) { return x.dot(y); })(b); });
  CHECK_CLOSE(all_pairs(a), a.mm(b.t()));
  // The inner function returns a tensor that only the outer vmap batches.
  CHECK_SAME(vmap([&](In x) { return vmap([&](In) { return x; })(b); })(a),
             a.unsqueeze(1).expand({3, 4, 2}));
}

TEST_CASE("chunks and empty batches give the same results") {
  const Tensor x = doubles({7, 3}).requires_grad_();
  const auto function = [](In sample) { return sample.cumsum(0).sin(); };
  const Tensor chunked = vmap(function, {.chunk_size = 3})(x);
  CHECK_CLOSE(chunked, x.cumsum(1).sin());
  CHECK_CLOSE(autograd::grad({chunked.sum()}, {x})[0],
              autograd::grad({x.cumsum(1).sin().sum()}, {x})[0]);
  CHECK(vmap(function)(x.slice(0, 0, 0)).shape() == Shape{0, 3});
  CHECK_ERROR(ValueError, "chunk_size must be positive", vmap(function, {.chunk_size = 0})(x));
}

TEST_CASE("a 0-d sample promotes as a 0-d tensor does") {
  const Tensor wide = doubles({3});
  const Tensor narrow = ones({3, 2});
  CHECK(vmap([](In a, In b) { return a * b; })(wide, narrow).dtype() == float32);
  CHECK(vmap([&](In a) { return a * wide[0]; })(ones(3)).dtype() == float64);
}

TEST_CASE("a batched 0-d tensor is an index") {
  const Tensor table = doubles({3, 4});
  const Tensor rows = tensor({2, 0, -1});
  CHECK_SAME(vmap([&](In i) { return table[i]; })(rows), table[rows]);
  CHECK_ERROR(IndexError, "out of range", vmap([&](In i) { return table[i]; })(rows + 1));
}

TEST_CASE("writes reach batched arguments, whatever their layout") {
  for (const int64_t dim : {0, 1}) {
    const Tensor x = zeros({3, 3});
    vmap([](In row, In value) { return row[0].add_(value); }, {.in_dims = {dim, 0}})(
        x, tensor({1., 2., 3.}).to(float32));
    CHECK_SAME(x.select(1 - dim, 0), tensor({1., 2., 3.}).to(float32));
    CHECK(x.sum().item<double>() == 6);
  }
}

TEST_CASE("vmap refuses what it cannot batch, and says why") {
  const Tensor x = doubles({3, 2});
  CHECK_ERROR(ValueError, "cannot be read with item()",
              vmap([](In a) { return a * a.sum().item<double>(); })(x));
  CHECK_ERROR(ValueError, "through a pointer",
              vmap([](In a) { return a * *a.data_ptr<double>(); })(x));
  CHECK_ERROR(ValueError, "the size of what nonzero gives",
              vmap([](In a) { return a[a > -100]; })(x));
  CHECK_ERROR(ValueError, "unique", vmap([](In a) { return a.unique().values; })(x));
  CHECK_ERROR(AutogradError, "use func::grad", vmap([](In a) {
                const Tensor w = ones_like(a).requires_grad_();
                (w * a).sum().backward();
                return w.grad();
              })(x));

  const Tensor outside = zeros({2}, x.options());
  CHECK_ERROR(ValueError, "from outside the function",
              vmap([&](In a) { return outside.add_(a); })(x));
  CHECK_SAME(outside, zeros_like(outside));

  Tensor escaped;
  vmap([&](In a) { return escaped = a * 2; })(x);
  CHECK_ERROR(ValueError, "after vmap returned", escaped + 1);
  CHECK_ERROR(ValueError, "after vmap returned", vmap([&](In a) { return a + escaped; })(x));
}

TEST_CASE("vmap checks its arguments, and a sample's ops check theirs") {
  const auto sum = [](In a, In b) { return a + b; };
  const Tensor x = ones({3, 2});
  CHECK_ERROR(ValueError, "has 2 samples, but an earlier one has 3", vmap(sum)(x, ones(2)));
  CHECK_ERROR(ValueError, "no dim 0 to map over", vmap(sum)(x, ones({})));
  CHECK_ERROR(ValueError, "in_dims has 1 entries, but needs 2", vmap(sum, {.in_dims = {0}})(x, x));
  CHECK_ERROR(ValueError, "at least one argument", vmap(sum, {.in_dims = shared})(x, x));
  CHECK_ERROR(ValueError, "needs a dim in out_dims", vmap(sum, {.out_dims = shared})(x, x));
  CHECK_ERROR(IndexError, "dim 1 is out of range", vmap([](In a) { return a.sum(1); })(x));
  CHECK_ERROR(ShapeError, "expected 2 dims", vmap([](In a) { return a.mm(ones({2, 2})); })(x));
  CHECK_ERROR(ShapeError, "does not broadcast", vmap([&](In a) { return a.clone().add_(x); })(x));
  CHECK_ERROR(LinAlgError, "singular", vmap([](In a) { return linalg::inv(a.expand({2, 2})); })(x));
}

TEST_CASE("the three modes of randomness") {
  const Tensor x = ones({4, 64});
  const Unary draws[] = {
      [](In a) { return a * rand(64); },
      [](In a) { return randn_like(a); },
      [](In a) { return a * randint(0, 1000, 64); },
      [](In a) { return a * randperm(64); },
      [](In a) { return dropout(a); },
      [](In a) { return dropout2d(a.view({1, 64, 1})).flatten(); },
      [](In a) { return a * dropout(ones(64)); },
      [](In a) { return a.clone().uniform_(); },
      [](In a) { return a * zeros(64).normal_(); },
      [](In a) { return (a / 2).bernoulli(); },
      [](In a) { return normal(a, 1); },
      [](In a) { return a * full(64, 0.5).bernoulli(); },
      [](In a) { return a * ones(8).multinomial(64, {.replacement = true}); },
      [](In a) {
        const Tensor heads = a.view({16, 4});
        return scaled_dot_product_attention(heads, heads, heads, {.dropout_p = 0.5}).flatten();
      }};
  for (const Unary& draw : draws) {
    CAPTURE(&draw - draws);
    CHECK_ERROR(ValueError, "draws random numbers", vmap(draw)(x));
    for (const int64_t chunk_size : {4, 3}) {
      manual_seed(1);
      const Tensor same = vmap(draw, {.randomness = Randomness::same, .chunk_size = chunk_size})(x);
      manual_seed(1);
      CHECK_CLOSE(same, draw(x[0]).expand({4, 64}));
      const Tensor each =
          vmap(draw, {.randomness = Randomness::different, .chunk_size = chunk_size})(x);
      CHECK((each.unsqueeze(0) == each.unsqueeze(1)).all(2).sum().item<int>() == 4);
    }
  }
  Generator own(1);
  CHECK_ERROR(
      ValueError, "only with the default generator",
      vmap([&](In a) { return (a / 2).bernoulli({&own}); }, {.randomness = Randomness::same})(x));
}

TEST_CASE("detach and NoGrad cut the tape inside a vmap as they do outside") {
  const Tensor x = doubles({3, 2}).requires_grad_();
  const Tensor y = vmap([](In a) {
    Tensor constant;
    {
      const NoGrad off;
      constant = a.view({2});
    }
    return a * a.detach() * constant;
  })(x);
  CHECK_CLOSE(autograd::grad({y.sum()}, {x})[0], x * x);
  CHECK_FALSE(vmap([](In a) { return a.detach(); })(x).requires_grad());
}

TEST_CASE("autograd::grad inside a vmap gives each sample's gradient") {
  const Tensor x = doubles({3, 2});
  const Tensor w = doubles({2}).requires_grad_();
  const auto by_weight = [&](In a) { return autograd::grad({w.dot(a).square()}, {w})[0]; };
  CHECK_CLOSE(vmap(by_weight)(x), in_a_loop(by_weight, x));
  CHECK_ERROR(AutogradError, "what its batched arguments were computed from",
              vmap(by_weight)(x * w));
}

TEST_CASE("autocast, checkpoints, anomaly mode and printing work around and inside a vmap") {
  const Tensor x = randn({3, 2, 2}, {.requires_grad = true});
  const auto loss = [](In a) { return a.mm(a).to(float32).sum(); };
  {
    const Autocast scope(x.device(), {.dtype = bfloat16});
    CHECK(vmap([](In a) { return a.mm(a); })(x).dtype() == bfloat16);
    CHECK_CLOSE(vmap(func::grad(loss))(x), in_a_loop(func::grad(loss), x), {0.05, 0.05});
  }
  const Tensor expected = in_a_loop(func::grad(loss), x);
  CHECK_CLOSE(vmap(func::grad([&](In a) { return autograd::checkpoint(loss, a); }))(x), expected);
  CHECK_CLOSE(autograd::grad(
                  {autograd::checkpoint([&](In all) { return vmap(loss)(all); }, x).sum()}, {x})[0],
              expected);
  {
    const DetectAnomaly anomalies;
    CHECK_CLOSE(vmap(func::grad(loss))(x), expected);
    CHECK_ERROR(AutogradError, "made NaN",
                vmap(func::grad([](In a) { return (-a.abs()).sqrt().sum(); }))(x));
  }
  vmap([](In a) {
    CHECK_EQ(to_string(a[1]), "samples of shape () in\n" + to_string(tensor({1, 3})));
    return a;
  })(arange(4).view({2, 2}));
}

TEST_CASE("the profiler tells which ops fell back on a loop") {
  const Tensor x = doubles({3, 5});
  const Profiler profiler;
  CHECK_SAME(vmap([](In a) { return a.exp().median(); })(x), x.exp().median(1).values);
  for (const ProfileRow& row : profiler.rows())
    CHECK(row.fallbacks == (row.op == "median" ? 1 : 0));
  CHECK(profiler.table().ends_with("median fell back on a loop under a transform, in 1 call"));
}

TEST_CASE("optionals and maps are mapped over") {
  const Tensor x = doubles({2, 2});
  using Named = std::map<std::string, Tensor>;
  const auto sum = [](const std::optional<Tensor>& a, const std::optional<Tensor>& absent,
                      const Named& b) {
    return Named{{"sum", a->sum() + absent.value_or(b.at("b"))}};
  };
  CHECK_CLOSE(vmap(sum)(std::optional(x), std::optional<Tensor>(), Named{{"b", x}}).at("sum"),
              x.sum(1, {.keepdim = true}) + x);
}

TEST_CASE("what would silently miss a backward outside the vmap is refused") {
  const Tensor x = doubles({4, 2});
  const auto hooked = [](In a) {
    const Tensor h = a * 3;
    h.register_hook([](In g) { return g * 2; });
    return h.sum();
  };
  CHECK_CLOSE(vmap(func::grad(hooked))(x), full_like(x, 6));
  CHECK_ERROR(AutogradError, "register_hook on a batched tensor",
              func::grad([&](In all) { return vmap(hooked)(all).sum(); })(x));
  const auto retaining = [](In a) {
    (a * 3).retain_grad();
    return a;
  };
  CHECK_ERROR(AutogradError, "retain_grad on a batched tensor",
              vmap(retaining)(x.clone().requires_grad_()));

  const auto rounded = [&](In w) {
    return vmap([&](In a) {
      const Tensor z = w * 1;
      z.detach().copy_(a.round());
      return z * a;
    })(x);
  };
  CHECK_CLOSE(rounded(x[0]), x.round() * x);
  CHECK_ERROR(AutogradError, "would lose its derivatives", func::jacrev(rounded)(x[0]));
  CHECK_ERROR(AutogradError, "would lose its derivatives", func::jvp(rounded, x[0], x[1]));
}

TEST_CASE("chunks that would silently differ are refused") {
  Generator own(1);
  const auto noisy = [&](In a) { return a + rand({2}, {.generator = &own}); };
  CHECK_ERROR(ValueError, "only with the default generator",
              vmap(noisy, {.randomness = Randomness::same, .chunk_size = 1})(zeros({2, 2})));
  CHECK_ERROR(
      AutogradError, "has changed its input 0",
      func::jacfwd([](In a) { return a.mul_(2).square(); }, {.chunk_size = 1})(doubles({2})));
}

TEST_CASE("a struct that may hold tensors must be declared as shared") {
  struct Pair {
    Tensor value;
  };
  const Tensor x = doubles({2, 2});
  const auto sum = [](In a, const Pair& b) { return a + b.value; };
  CHECK_ERROR(ValueError, "cannot look inside", vmap(sum)(x, Pair{x}));
  CHECK_CLOSE(vmap(sum, {.in_dims = {0, shared}})(x, Pair{x[0]}), x + x[0]);
}

}  // namespace
}  // namespace retape::testing
