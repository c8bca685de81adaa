// WeightNorm and SpectralNorm. tests/nn/record holds their numbers to PyTorch's.

#include "retape/nn/weight_norm.h"

#include "retape/compile.h"
#include "retape/func/modules.h"
#include "retape/nn/conv.h"
#include "retape/nn/linear.h"
#include "retape/nn/normalization.h"
#include "retape/nn/sequential.h"
#include "retape/ops/linalg.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

constexpr Tolerance after_normalising = {1e-4, 1e-5};

TEST_CASE("WeightNorm starts as its layer, and gives each row the length weight_g") {
  nn::Linear plain(3, 2);
  auto layer = nn::weight_norm(plain.clone());
  const Tensor x = randn({4, 3});
  CHECK_CLOSE(layer(x), plain(x), after_normalising);
  layer.weight_g.detach().copy_(tensor({{2.0}, {5.0}}));
  CHECK_CLOSE(layer.normalized_weight().norm(2, 1), tensor({2.0, 5.0}));
  layer(x).square().sum().backward();
  CHECK_CLOSE((layer.weight_v.grad() * layer.weight_v).sum(1), zeros(2), {0, 1e-3});

  const Tensor expected = layer(x);
  plain = nn::remove_weight_norm(std::move(layer));
  CHECK_SAME(plain(x), expected);
  CHECK((plain.weight.is_leaf() && plain.weight.requires_grad()));
}

TEST_CASE("SpectralNorm's estimate reaches the largest singular value, and only in training") {
  nn::SpectralNorm layer(nn::Linear(3, 2), {.n_power_iterations = 2});
  layer.weight_orig.detach().copy_(tensor({{0.0, 4.0, 0.0}, {1.0, 0.0, 0.0}}));
  const Tensor x = randn({4, 3});
  const Tensor first = layer.weight_u.clone();
  layer.eval();
  layer(x);
  CHECK_SAME(layer.weight_u, first);
  layer.train();
  Tensor total = zeros({});
  for (int call = 0; call < 5; ++call) total = total + layer(x).sum();
  total.backward();
  CHECK_CLOSE(layer.normalized_weight(), layer.weight_orig / 4);
  CHECK_CLOSE(nn::remove_spectral_norm(std::move(layer)).weight,
              tensor({{0.0, 1.0, 0.0}, {0.25, 0.0, 0.0}}));
}

TEST_CASE("SpectralNorm takes a complex weight to a largest singular value of one") {
  auto layer = nn::spectral_norm(nn::Linear(2, 2, {.dtype = complex128}), {30});
  layer.weight_orig.detach().copy_(
      tensor({{{3.0, 2.0}, {0.0, 1.0}}, {{1.0, -1.0}, {0.5, 0.0}}}).view_as_complex());
  layer(ones(2, {complex128}));
  CHECK(linalg::svdvals(layer.normalized_weight())[0].item<double>() == doctest::Approx(1));
}

TEST_CASE("a checkpointed SpectralNorm iterates once") {
  auto layer = nn::spectral_norm(nn::Linear(3, 4));
  auto twin = layer.clone();
  const Tensor x = randn({2, 3}, {.requires_grad = true});
  layer(x).square().sum().backward();
  autograd::checkpoint([&](const Tensor& y) { return twin(y).square(); }, x).sum().backward();
  CHECK_SAME(twin.weight_u, layer.weight_u);
  CHECK_CLOSE(twin.weight_orig.grad(), layer.weight_orig.grad());
}

TEST_CASE("each checkpointed call of a SpectralNorm is run again with its own estimate") {
  auto layer = nn::spectral_norm(nn::Linear(3, 4));
  auto twin = layer.clone();
  const Tensor x = randn({2, 3}, {.requires_grad = true});
  const auto once = [&](const Tensor& y) { return twin(y).square(); };
  const auto nested = [&](const Tensor& y) { return autograd::checkpoint(once, y).sin(); };
  const Tensor plain = layer(x).square().sin().sum();
  const Tensor checkpointed = autograd::checkpoint(nested, x).sum();
  (plain + layer(x).square().sum()).backward();
  (checkpointed + autograd::checkpoint(once, x).sum()).backward();
  CHECK_CLOSE(twin.weight_orig.grad(), layer.weight_orig.grad());
}

TEST_CASE("normalised layers are cloned, converted, loaded, swapped and compiled") {
  const auto make = [] {
    return nn::Sequential{nn::weight_norm(nn::Linear(5, 3)), nn::weight_norm(nn::BatchNorm1d(3)),
                          nn::spectral_norm(nn::Linear(3, 2))};
  };
  nn::Sequential net = make();
  nn::Sequential twin = net.clone();
  const Tensor x = randn({4, 5});
  const auto step = [](nn::Sequential& model, const Tensor& input) {
    model.zero_grad();
    model(input).square().sum().backward();
    return model.parameters().back().grad().clone();
  };
  const auto compiled = compile(step, {.fullgraph = true});
  for (int call = 0; call < 8; ++call) CHECK_SAME(compiled(twin, x), step(net, x));
  CHECK(compiled.report().replayed_calls > 0);

  nn::Sequential other = make();
  for (nn::Sequential* each : {&net, &twin, &other}) each->eval();
  CHECK_SAME(func::functional_call(other, net.state_dict(), x), net(x));
  other.load_state_dict(net.state_dict());
  CHECK_SAME(other(x), net(x));
  twin.to(float64);
  CHECK_CLOSE(twin(x.to(float64)).to(float32), net(x), after_normalising);
}

TEST_CASE("a normalised layer keeps its other methods") {
  auto layer = nn::weight_norm(nn::ConvTranspose1d(1, 1, 2, {.stride = 2}));
  CHECK(layer(ones({1, 1, 3}), Shape{7}).size(2) == 7);
  const Tensor before = layer.weight_v.clone();
  layer.reset_parameters();
  CHECK_FALSE(layer.weight_v.equal(before));
  CHECK_CLOSE(layer.normalized_weight(), layer.weight_v);
}

TEST_CASE("the norms of weights refuse what they cannot normalise") {
  CHECK_ERROR(IndexError, "weight_norm: dim 2", nn::weight_norm(nn::Linear(2, 2), {2}));
  CHECK_ERROR(IndexError, "spectral_norm: dim 2", nn::spectral_norm(nn::Linear(2, 2), {.dim = 2}));
  CHECK_ERROR(ValueError, "n_power_iterations", nn::spectral_norm(nn::Linear(2, 2), {0}));
  CHECK_ERROR(ValueError, "has no weight",
              nn::weight_norm(nn::LayerNorm(2, {.elementwise_affine = false})));
  const nn::Linear named(2, 2);
  CHECK_ERROR(ValueError, "use clone()", nn::weight_norm(named));
}

}  // namespace
}  // namespace retape
