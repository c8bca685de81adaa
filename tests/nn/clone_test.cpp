#include <memory>
#include <optional>

#include "retape/retape.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

bool share_memory(const Tensor& a, const Tensor& b) {
  return a.impl().storage.get() == b.impl().storage.get();
}

void check_is_deep_copy(const nn::Module& copy, const nn::Module& original) {
  CHECK(to_string(copy) == to_string(original));
  const StateDict state = copy.state_dict();
  CHECK(state.size() == original.state_dict().size());
  for (const auto& [name, tensor] : original.state_dict()) {
    INFO(name);
    CHECK_SAME(state[name], tensor);
    CHECK_FALSE(share_memory(state[name], tensor));
  }
}

struct ClonedBlock : nn::Model<ClonedBlock> {
  explicit ClonedBlock(double factor) : scale(factor) {}
  void members(nn::Visitor& v) override {
    v("linear", linear);
    v("norm", norm);
  }
  Tensor forward(const Tensor& x) const { return scale * (*norm)(linear(x)); }

  double scale;
  nn::Linear linear{3, 3};
  std::optional<nn::BatchNorm1d> norm{3};
};

struct ClonedNet : nn::Model<ClonedNet> {
  explicit ClonedNet(int depth) {
    for (int i = 0; i < depth; ++i) blocks.emplace_back(i + 2);
    head.weight = tokens.weight;
  }
  void members(nn::Visitor& v) override {
    v("tokens", tokens);
    v("blocks", blocks);
    v("rest", rest);
    v("head", head);
  }
  Tensor forward(const Tensor& text) const {
    Tensor x = tokens(text);
    for (const ClonedBlock& block : blocks) x = block(x);
    return head(rest(x));
  }

  nn::Embedding tokens{5, 3};
  std::vector<ClonedBlock> blocks;
  nn::Sequential rest{ClonedBlock(0.5), relu, nn::Dropout(0.25),
                      [by = 3](const Tensor& x) { return x + by; }};
  nn::Linear head{3, 5};
};

TEST_CASE("a clone has the values, settings and ties of its original, and nothing in common") {
  ClonedNet net(2);
  const Tensor text = tensor({0, 1, 4, 2});
  net(text).sum().backward();
  net.eval();
  net.head.bias.requires_grad_(false);
  const GeneratorState chance = default_generator().get_state();

  const ClonedNet twin = net.clone();
  CHECK(default_generator().get_state() == chance);
  check_is_deep_copy(twin, net);
  CHECK_SAME(twin(text), net(text));
  CHECK(twin.head.weight.is_same(twin.tokens.weight));
  CHECK_FALSE(twin.rest[2].is_training());
  CHECK_FALSE(twin.head.bias.requires_grad());
  CHECK_FALSE(twin.head.weight.grad().defined());

  const Tensor before = net.head.weight.grad().clone();
  twin(text).sum().backward();
  CHECK(twin.head.weight.grad().defined());
  CHECK_SAME(net.head.weight.grad(), before);
}

TEST_CASE("built-in layers clone as their own type") {
  const auto check = [](const auto& layer) {
    const auto twin = layer.clone();
    static_assert(std::is_same_v<decltype(&twin), decltype(&layer)>);
    check_is_deep_copy(twin, layer);
  };
  check(nn::Conv2d(2, 4, 3, {.stride = 2}));
  check(nn::LSTM(2, 3, {.num_layers = 2, .bidirectional = true}));
  check(nn::CrossEntropyLoss({.weight = rand({3})}));
  check(nn::TransformerEncoder(nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 4}), 2));
  check(nn::ModuleList<nn::Linear>(2, [] { return nn::Linear(1, 1); }));
}

TEST_CASE("parameters that are views of one block still are in a clone") {
  nn::Linear layer(2, 2);
  const Tensor block = rand({6});
  layer.weight = block.slice(0, 0, 4).view({2, 2}).t().requires_grad_();
  layer.bias = block.slice(0, 3, 5).requires_grad_();
  const nn::Linear twin = layer.clone();
  check_is_deep_copy(twin, layer);
  twin.bias.detach()(0) = 7;
  CHECK(twin.weight(1, 1).item<double>() == 7);
  CHECK(layer.weight(1, 1).item<double>() < 1);
}

struct Pointing : nn::Model<Pointing> {
  void members(nn::Visitor& v) override {
    v("own", own);
    v("first", first);
    v("second", second);
    v("raw", raw);
    v("whole", whole);
    v("part", part);
    v.skip(frozen);
    v.skip(outside);
  }

  nn::Linear own{1, 1};
  std::shared_ptr<nn::Linear> first = std::make_shared<nn::Linear>(1, 1);
  std::shared_ptr<nn::Linear> second = first;
  nn::Linear* raw = &own;
  nn::Sequential whole{nn::Linear(1, 1), nn::Linear(1, 1)};
  nn::Sequential part = whole.slice(1);
  nn::Linear frozen{1, 1};
  std::shared_ptr<nn::Linear> outside = std::make_shared<nn::Linear>(1, 1);
};

TEST_CASE("the pointers of a clone lead to its own layers") {
  const Pointing net;
  const Pointing twin = net.clone();
  check_is_deep_copy(twin, net);
  CHECK(twin.first == twin.second);
  CHECK(twin.raw == &twin.own);
  CHECK(&twin.part[0] == &twin.whole[1]);
  CHECK_FALSE(share_memory(twin.frozen.weight, net.frozen.weight));
  CHECK(twin.outside == net.outside);
}

TEST_CASE("what cannot be cloned is refused, and left as it was") {
  Pointing net;
  nn::Linear elsewhere(1, 1);
  const Tensor weight = elsewhere.weight;
  net.raw = &elsewhere;
  CHECK_ERROR(ValueError, R"("raw" (Linear) is held by a pointer)", net.clone());
  CHECK(elsewhere.weight.is_same(weight));

  elsewhere.bias = elsewhere.bias * 2;
  CHECK_ERROR(AutogradError, R"("bias" is the result of a recorded op)", elsewhere.clone());

  struct Wider : nn::Linear {
    using Linear::Linear;
  };
  CHECK_ERROR(ValueError, "Wider would be copied as only its base Linear", Wider(1, 1).clone());
  CHECK(nn::clone(Wider(1, 1)).parameter_count() == 2);

  struct Plain : nn::Module {
    void members(nn::Visitor& /*v*/) override {}
    static Tensor forward(const Tensor& x) { return x; }
  };
  CHECK_ERROR(ValueError, "Model<Plain>", nn::Sequential{Plain()}.clone());
}

TEST_CASE("a module is never copied in passing") {
  const ClonedNet net(1);
  CHECK_ERROR(ValueError, "use clone()", ClonedNet(net));
  CHECK_ERROR(ValueError, "a copy of this Linear", nn::Linear(net.head));
  static_assert(!std::is_constructible_v<nn::Sequential, nn::Linear&>);
}

}  // namespace
}  // namespace retape
