#include <array>
#include <memory>
#include <optional>
#include <sstream>

#include "nn/names.h"
#include "retape/retape.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

Tensor leaf(const Shape& shape) { return ones(shape, {.requires_grad = true}); }

enum class Lists : uint8_t { all, nothing_more, skips };

/// A model with one more member, which it lists, skips or forgets.
template <class Extra, Lists lists, class Use>
struct With : nn::Model<With<Extra, lists, Use>> {
  With(Extra member, Use how) : extra(std::move(member)), use(how) {}

  void members(nn::Visitor& v) override {
    v("first", first);
    if constexpr (lists == Lists::all) v("extra", extra);
    if constexpr (lists == Lists::skips) v.skip(extra);
  }
  Tensor forward(const Tensor& x) { return use(extra, first(x)); }
  Tensor forward(const Tensor& x, const nn::LSTMState& state) { return forward(x) + state.h; }

  nn::Linear first{2, 2};
  Extra extra;
  Use use;
};

template <Lists lists, class Extra, class Use>
auto with(Extra extra, Use use) {
  return With<Extra, lists, Use>(std::move(extra), use);
}

constexpr auto calls = [](auto& layer, const Tensor& x) { return layer(x); };
constexpr auto calls_pointee = [](auto& layer, const Tensor& x) { return (*layer)(x); };
constexpr auto scales = [](const Tensor& gain, const Tensor& x) { return x * gain; };

TEST_CASE("a Model is callable, with any arguments and result") {
  struct Counter : nn::Model<Counter> {
    void members(nn::Visitor& /*v*/) override {}
    void forward() { ++count; }
    int& forward(int more) { return count += more; }
    std::pair<Tensor, int> forward(const Tensor& x, int n) const { return {x * n, count}; }
    int count = 0;
  };
  Counter first;
  first();
  CHECK(first.count == 1);
  Counter second;
  CHECK(&second(2) == &second.count);
  CHECK_SAME(std::as_const(second)(ones({2}), 3).first, full({2}, 3.0));
  static_assert(!std::is_invocable_v<const Counter&, int>);
}

TEST_CASE("every use of a Model that forgets a layer throws, with its type and position") {
  auto net = with<Lists::nothing_more>(nn::Dropout(), calls);
  const char* message =
      R"(does not list the Dropout that is declared as its layer 2 (after "first"))";
  CHECK_ERROR(ValueError, message, net(ones({2})));
  CHECK_ERROR(ValueError, message, net(ones({2})));
  CHECK_ERROR(ValueError, message, net.parameters());
  CHECK_ERROR(ValueError, message, net.state_dict());
  CHECK_ERROR(ValueError, message, net.eval());
  CHECK_ERROR(ValueError, message, net.to(float64));
  CHECK_ERROR(ValueError, message, static_cast<nn::Module&>(net).parameters());
  CHECK(net.first.weight.dtype() == float32);

  const nn::Sequential outer{nn::ReLU(), std::move(net)};
  CHECK_ERROR(ValueError, R"("1" (With) does not list the Dropout)", outer.parameters());
}

TEST_CASE("an optional layer is missed from when it is there") {
  auto net = with<Lists::nothing_more>(std::optional<nn::Linear>(), calls_pointee);
  CHECK(net.parameters().size() == 2);
  net.extra.emplace(2, 2);
  CHECK_ERROR(ValueError, "does not list the Linear", net.parameters());
}

TEST_CASE("the first call finds forgotten layers on the heap and bare parameters") {
  const Tensor x = ones({2});
  CHECK_ERROR(ValueError,
              "the Linear(in_features=2, out_features=2, bias=True) that its forward calls after "
              "linear",
              with<Lists::nothing_more>(std::make_unique<nn::Linear>(2, 2), calls_pointee)(x));
  CHECK_ERROR(ValueError, "does not list the Dropout",
              with<Lists::nothing_more>(std::make_shared<nn::Dropout>(), calls_pointee)(x));
  CHECK_ERROR(ValueError, "does not list the parameter of shape (2, 2)",
              with<Lists::nothing_more>(std::make_unique<nn::RNNCell>(2, 2), calls_pointee)(x));
  CHECK_ERROR(ValueError, "the parameter of shape (2,) that its forward gives to mul",
              with<Lists::nothing_more>(leaf({2}), scales)(x));
  CHECK_ERROR(ValueError, "does not list the parameter of shape (3, 2)",
              with<Lists::nothing_more>(leaf({3, 2})[0], scales)(x));
  CHECK_ERROR(ValueError, "does not list the parameter",
              with<Lists::nothing_more>(leaf({2}), scales)(x, nn::LSTMState{leaf({2})}));
}

TEST_CASE("a parameter that only training uses is found by the first recorded call") {
  const auto when_recording = [](const Tensor& gain, const Tensor& x) {
    return is_grad_enabled() ? x * gain : x;
  };
  auto net = with<Lists::nothing_more>(leaf({2}), when_recording);
  {
    const NoGrad off;
    CHECK(net(ones({2})).defined());
  }
  CHECK_ERROR(ValueError, "does not list the parameter", net(ones({2})));
}

TEST_CASE("what a call is given, or makes, is not taken for a forgotten member") {
  const auto fresh = [] { return with<Lists::all>(nn::Linear(2, 2), calls); };
  const nn::Linear before(2, 2);
  CHECK(fresh()(leaf({2})).requires_grad());
  CHECK(fresh()(leaf({3, 2})[1]).requires_grad());
  CHECK(fresh()(before(leaf({2}))).requires_grad());
  CHECK(fresh()(ones({2}), nn::LSTMState{leaf({2})}).requires_grad());

  struct Forces : nn::Model<Forces> {
    void members(nn::Visitor& v) override { v("lazy", lazy); }
    std::pair<Tensor, Tensor> forward(const std::vector<Tensor>& xs, const nn::Linear& given) {
      if (!lazy) lazy.emplace(2, 1);
      const Tensor position = xs[0].detach().requires_grad_();
      const Tensor energy = (*lazy)(nn::Tanh()(given(position * xs[1])));
      return {autograd::grad({energy}, {position}, {.create_graph = true})[0], position};
    }
    std::optional<nn::Linear> lazy;
  };
  CHECK(Forces()(std::vector{ones({2}), leaf({2})}, before).first.requires_grad());
}

TEST_CASE("a layer that a call makes and drops counts only if it has parameters") {
  const auto drops = [](const nn::Linear& layer, const Tensor& x) {
    nn::Dropout dropout(1);
    dropout.train(layer.is_training());
    return dropout(x);
  };
  CHECK_SAME(with<Lists::all>(nn::Linear(2, 2), drops)(ones({2})).detach(), zeros({2}));
  const auto projects = [](const nn::Linear& /*layer*/, const Tensor& x) {
    return nn::Linear(2, 2)(x);
  };
  CHECK_ERROR(ValueError, "anew in each call",
              with<Lists::all>(nn::Linear(2, 2), projects)(ones({2})));
}

TEST_CASE("a child may use what its parent lists") {
  struct Decoder : nn::Model<Decoder> {
    Decoder(nn::Linear& shared, bool skipping) : encoder(shared), skips(skipping) {}
    void members(nn::Visitor& v) override {
      if (skips) v.skip(encoder);
    }
    Tensor forward(const Tensor& x) { return linear(encoder(x), encoder.weight.t()); }
    nn::Linear& encoder;
    bool skips;
  };
  struct Tied : nn::Model<Tied> {
    explicit Tied(bool skips) : decoder(encoder, skips) {}
    void members(nn::Visitor& v) override {
      v("encoder", encoder);
      v("decoder", decoder);
    }
    Tensor forward(const Tensor& x) { return decoder(x); }
    nn::Linear encoder{2, 3};
    Decoder decoder;
  };
  Tied net(false);
  CHECK(net(ones({2})).shape() == Shape{2});
  // A clone's reference still leads to the original.
  CHECK_ERROR(ValueError, "This is a clone", net.clone()(ones({2})));
  CHECK_ERROR(ValueError, "a skipped reference", Tied(true).clone());
}

struct Doubling : nn::Model<Doubling> {
  void members(nn::Visitor& /*v*/) override {}
  static Tensor forward(const Tensor& x) { return 2 * x; }
};

TEST_CASE("a type that extends a model or a layer never runs its base's forward instead") {
  struct Extended : nn::Model<Extended, Doubling> {
    void members(nn::Visitor& v) override { v("gain", gain); }
    Tensor forward(const Tensor& x) const { return gain + Doubling::forward(x); }
    Tensor gain = leaf({1});
  };
  struct Careless : Doubling {
    static Tensor forward(const Tensor& x) { return x; }
  };
  struct Masked : nn::Linear {
    using Linear::forward;
    using Linear::Linear;
    Tensor forward(const Tensor& x) override { return 0 * Linear::forward(x); }
  };
  struct Forgetting : nn::Model<Forgetting, nn::GRUCell> {
    Forgetting() : Model(1, 1) {}
    Tensor forward(const Tensor& x) const { return 0 * GRUCell::forward(x); }
  };
  struct CarelessCell : nn::GRUCell {
    using GRUCell::GRUCell;
  };
  struct CarelessLoss : nn::MSELoss {};

  const Tensor x = ones({1});
  CHECK(Extended()(x).item<float>() == 3);
  CHECK(Extended().clone()(x).item<float>() == 3);
  CHECK(nn::Sequential{Extended(), Careless()}(x).item<float>() == 3);
  CHECK(Masked(1, 1)(x).item<float>() == 0);
  CHECK(Forgetting().clone()(x).item<float>() == 0);
  CHECK(Forgetting().parameters().size() == 4);
  CHECK_ERROR(ValueError, "Model<Careless, TheOther>", Careless()(x));
  CHECK_ERROR(ValueError, "derives from another module", CarelessCell(1, 1)(x));
  CHECK_ERROR(ValueError, "derives from another module", CarelessLoss()(x, x));
}

TEST_CASE("a skipped member is left alone") {
  auto net = with<Lists::skips>(nn::Sequential{nn::Linear(2, 2), nn::Dropout()}, calls);
  CHECK(net(ones({2})).requires_grad());
  CHECK(names_of(net.named_parameters()) == Names{"first.weight", "first.bias"});
  net.eval();
  CHECK(net.extra[1].is_training());
  CHECK(with<Lists::skips>(leaf({2}), scales)(ones({2})).defined());
  nn::Linear teacher(2, 2);
  CHECK(with<Lists::skips>(&teacher, calls_pointee)(ones({2})).defined());
}

TEST_CASE("a child may skip its parent, which is still checked") {
  struct Child : nn::Model<Child> {
    void members(nn::Visitor& v) override { v.skip(parent); }
    nn::Module* parent = nullptr;
  };
  struct Parent : nn::Model<Parent> {
    Parent() { child.parent = this; }
    void members(nn::Visitor& v) override { v("child", child); }
    Child child;
    std::optional<nn::Linear> forgotten;
  };
  Parent parent;
  CHECK(parent.child.modules().size() == 1);
  parent.forgotten.emplace(1, 1);
  CHECK_ERROR(ValueError, "Parent does not list the Linear", parent.parameters());
}

TEST_CASE("the visitor takes vectors, arrays, optionals and pointers") {
  struct Net : nn::Model<Net> {
    Net() {
      for (int i = 0; i < 2; ++i) vector.push_back(nn::Linear(1, 1, {.bias = false}));
      erased.push_back(nullptr);
      erased.push_back(std::make_unique<nn::PReLU>());
    }
    void members(nn::Visitor& v) override {
      v("vector", vector);
      v("array", array);
      v("absent", absent);
      v("shared", shared);
      v("erased", erased);
      v("again", shared.get());
      v("gains", gains);
    }
    std::vector<nn::Linear> vector;
    std::array<nn::PReLU, 1> array{nn::PReLU()};
    std::optional<nn::Linear> absent;
    std::shared_ptr<nn::PReLU> shared = std::make_shared<nn::PReLU>();
    std::vector<std::unique_ptr<nn::Module>> erased;
    Tensor gains[1] = {leaf({1})};
  };
  const Net net;
  CHECK(names_of(net.named_parameters()) == Names{"gains.0", "vector.0.weight", "vector.1.weight",
                                                  "array.0.weight", "shared.weight",
                                                  "erased.1.weight"});
  CHECK(net.state_dict().contains("again.weight"));
  CHECK(to_string(net).find("(vector.1): Linear") != std::string::npos);
}

TEST_CASE("a plain Module is checked wherever its type is known") {
  struct Plain : nn::Module {
    void members(nn::Visitor& /*v*/) override {}
    Tensor forward(const Tensor& x) const { return forgotten(x); }
    nn::Linear forgotten{2, 2};
  };
  const char* message = "does not list the Linear that is declared as its layer 1,";
  Plain plain;
  CHECK(plain.forward(ones({2})).defined());
  CHECK_ERROR(ValueError, message, nn::check_members(plain));
  CHECK_ERROR(ValueError, message, gradcheck(plain, leaf({2})));
  CHECK_ERROR(ValueError, message, fmt::format("{}", plain));
  CHECK_ERROR(ValueError, message, std::ostringstream() << plain);
  CHECK_ERROR(ValueError, message, train::Checkpoint().add("model", plain));
  CHECK_ERROR(ValueError, message, nn::Sequential{Plain()}.parameters());
  CHECK_ERROR(ValueError, message, nn::ModuleList<Plain>(1, [] { return Plain(); }).eval());
  CHECK_ERROR(ValueError, "Model<Plain>", plain(ones({2})));
}

TEST_CASE("a Model that names another type is refused") {
  struct One : nn::Model<One> {
    void members(nn::Visitor& /*v*/) override {}
  };
  struct Other : nn::Model<One> {
    void members(nn::Visitor& /*v*/) override {}
  };
  CHECK(One().parameters().empty());
  CHECK_ERROR(ValueError, "Other names another type", Other().parameters());
}

}  // namespace
}  // namespace retape
