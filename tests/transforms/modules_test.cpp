#include "compiler/replayed.h"
#include "retape/retape.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using namespace func;
using In = const Tensor&;

struct Images : nn::Model<Images> {
  nn::Conv2d conv{2, 4, 3, {.padding = 1}};
  nn::BatchNorm2d batch{4};
  nn::GroupNorm group{2, 4};
  nn::ConvTranspose2d up{4, 2, 2, {.stride = 2}};
  nn::Linear head{8, 3};

  void members(nn::Visitor& v) override {
    v("conv", conv);
    v("batch", batch);
    v("group", group);
    v("up", up);
    v("head", head);
  }
  Tensor forward(In x) {
    const Tensor features = max_pool2d(group(batch(conv(x)).relu()), 2);
    return head(avg_pool2d(gelu(up(features)), 2).flatten(1));
  }
};

struct Words : nn::Model<Words> {
  nn::Embedding embed{5, 4};
  nn::TransformerEncoderLayer block{4, 2, {.dim_feedforward = 8, .batch_first = true}};
  nn::LSTM lstm{4, 3, {.batch_first = true}};
  nn::GRU gru{3, 3, {.batch_first = true}};

  void members(nn::Visitor& v) override {
    v("embed", embed);
    v("block", block);
    v("lstm", lstm);
    v("gru", gru);
  }
  Tensor forward(In tokens) { return gru(lstm(block(embed(tokens))).output).output.mean(1); }
};

template <class Net>
Net prepared() {
  Net net;
  net.to(float64);
  net.eval();
  return net;
}

/// Per-sample gradients, a tangent by all parameters, and an ensemble, none with a fallback.
template <class Net>
void check_net(In samples) {
  Net net = prepared<Net>();
  const Tensor labels = tensor({2, 0, 1});
  const StateDict parameters(net.named_parameters());
  const auto loss = [&](const StateDict& state, In x, In y) {
    return cross_entropy(functional_call(net, state, x.unsqueeze(0)), y.unsqueeze(0));
  };
  const Profiler profiler;
  const StateDict grads =
      vmap(grad(loss), {.in_dims = {shared, 0, 0}})(parameters, samples, labels);
  for (int64_t n = 0; n < 3; ++n) {
    net.zero_grad();
    cross_entropy(net(samples.narrow(0, n, 1)), labels.narrow(0, n, 1)).backward();
    for (const auto& [name, parameter] : parameters)
      CHECK_CLOSE(grads[name][n], parameter.grad(), to_rounding);
  }

  StateDict direction;
  Tensor slope = zeros({}, {.dtype = float64});
  for (const auto& [name, parameter] : parameters) {
    direction.set(name, weights_like(parameter));
    slope += (direction[name] * parameter.grad()).sum();
  }
  const auto of_last = [&](const StateDict& state) { return loss(state, samples[2], labels[2]); };
  CHECK_CLOSE(jvp(of_last, parameters, direction).second, slope, to_rounding);

  std::vector<Net> members;
  for (int i = 0; i < 2; ++i) members.push_back(prepared<Net>());
  auto [stacked, buffers] = stack_module_state(members);
  buffers.merge(stacked);
  const Tensor outputs =
      vmap([&](const StateDict& state) { return functional_call(net, state, samples); })(buffers);
  outputs.square().sum().backward();
  CHECK_CLOSE(outputs[1], members[1](samples), to_rounding);
  members[1](samples).square().sum().backward();
  for (const auto& [name, parameter] : members[1].named_parameters()) {
    CHECK_CLOSE(stacked[name].grad()[1], parameter.grad(), to_rounding);
  }
  for (const ProfileRow& row : profiler.rows()) CHECK_MESSAGE(row.fallbacks == 0, row.op);
}

TEST_CASE("the common layers go through all transforms, and none falls back on a loop") {
  check_net<Images>(doubles({3, 2, 4, 4}));
  check_net<Words>(randint(0, 5, {3, 4}));
}

TEST_CASE("running statistics are updated for each member of an ensemble, but cannot be shared") {
  std::vector<nn::BatchNorm1d> norms;
  for (int i = 0; i < 2; ++i) norms.emplace_back(3);
  const Tensor x = randn({2, 5, 3});
  const StateDict buffers = stack_module_state(norms).buffers;
  vmap([&](const StateDict& state, In batch) { return functional_call(norms[0], state, batch); })(
      buffers, x);
  norms[1](x[1]);
  CHECK_CLOSE(buffers["running_var"][1], norms[1].running_var);
  CHECK_SAME(norms[0].running_mean, zeros(3));
  CHECK_ERROR(ValueError, "put the module in eval mode",
              vmap([&](In batch) { return norms[0](batch); })(x));
}

struct Tied : nn::Model<Tied> {
  nn::Linear first{2, 2, {.bias = false}};
  nn::Linear second{2, 2, {.bias = false}};

  Tied() { second.weight = first.weight; }
  void members(nn::Visitor& v) override {
    v("first", first);
    v("second", second);
  }
  Tensor forward(In x) { return second(first(x)); }
};

TEST_CASE("functional_call keeps ties, checks names, and puts the module back") {
  Tied net;
  const Tensor own = net.first.weight;
  const Tensor x = ones(2);
  CHECK_SAME(functional_call(net, {{"second.weight", 3 * eye(2)}}, x), 9 * x);
  CHECK_ERROR(ValueError, "are tied",
              functional_call(net, {{"first.weight", eye(2)}, {"second.weight", eye(2)}}, x));
  CHECK_ERROR(ValueError, R"(no parameter or buffer "third.weight")",
              functional_call(net, {{"third.weight", eye(2)}}, x));
  CHECK_ERROR(ShapeError, "linear", functional_call(net, {{"first.weight", eye(3)}}, x));
  CHECK((net.first.weight.is_same(own) && net.second.weight.is_same(own)));

  const StateDict copy = net.state_dict().clone();
  CHECK(copy["first.weight"].is_same(copy["second.weight"]));
  copy["first.weight"].zero_();
  CHECK(own.any().item<bool>());
}

TEST_CASE("stack_module_state refuses modules that differ") {
  std::vector<nn::Linear> layers;
  CHECK_ERROR(ValueError, "there are no modules", stack_module_state(layers));
  layers.emplace_back(2, 2);
  layers.emplace_back(2, 3);
  CHECK_ERROR(ValueError, R"("weight" is)", stack_module_state(layers));
  layers[1].eval();
  CHECK_ERROR(ValueError, "some modules are training", stack_module_state(layers));
}

TEST_CASE("gradcheck checks the tangents by a module's parameters, and of its backward") {
  nn::Linear layer(3, 2);
  CHECK(gradcheck(layer, randn({2, 3}), {.check_forward_ad = true}));
  CHECK(gradgradcheck(layer, randn({2, 3}), {.check_forward_ad = true}));
}

TEST_CASE("per-sample gradients of a module are compiled, and follow its weights") {
  nn::Sequential net{nn::Linear(3, 4), nn::Tanh(), nn::Linear(4, 1)};
  const auto per_sample = [](nn::Sequential& model, In samples) {
    const auto loss = [&](const StateDict& state, In x) {
      return functional_call(model, state, x).square().sum();
    };
    return vmap(grad(loss), {.in_dims = {shared, 0}})(model.state_dict(), samples)["0.weight"];
  };
  const auto compiled = compile(per_sample);
  for (int call = 0; call < 2 * calls_until_replay; ++call) {
    const Tensor samples = randn({5, 3});
    net.parameters()[0].detach().mul_(0.9);
    CHECK_SAME(compiled(net, samples), per_sample(net, samples));
  }
  CHECK_EQ(reasons_of(compiled.report()), "");
  CHECK(compiled.report().replayed_calls > 0);
}

struct Checkpointed : nn::Model<Checkpointed> {
  void members(nn::Visitor& v) override { v("layer", layer); }
  Tensor forward(In x) const {
    return autograd::checkpoint([this](In h) { return layer(h).square(); }, x);
  }

  nn::Linear layer{1, 1, {.bias = false}};
};

TEST_CASE("a checkpoint inside functional_call differentiates the weights that were given") {
  Checkpointed net;
  const Tensor weight = full({1, 1}, 10.0).requires_grad_();
  functional_call(net, {{"layer.weight", weight}}, full({1}, 2.0)).sum().backward();
  CHECK(weight.grad().item<double>() == 80);
}

}  // namespace
}  // namespace retape::testing
