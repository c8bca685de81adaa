#include <iterator>

#include "retape/retape.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

struct Twice : nn::Module {
  void members(nn::Visitor& /*v*/) override {}
  static Tensor forward(const Tensor& x) { return 2 * x; }
};

nn::Sequential mlp() { return nn::Sequential{nn::Linear(2, 3), relu, Twice(), nn::Linear(3, 1)}; }

static_assert(std::forward_iterator<nn::Sequential::Iterator>);

TEST_CASE("a Sequential's items can be walked and called") {
  const nn::Sequential net = mlp();
  const Tensor x = randn({4, 2});
  Tensor walked = x;
  for (const nn::Module& layer : net) walked = layer(walked);
  CHECK_SAME(walked, net(x));
  CHECK_SAME(net[-2](x), 2 * x);
  CHECK_SAME(net[0](x), net.at<nn::Linear>(0)(x));
}

TEST_CASE("a slice of a Sequential shares its layers, under the same names") {
  nn::Sequential net = mlp();
  const Tensor x = randn({4, 2});
  CHECK_SAME(net.slice(-2)(net.slice(0, -2)(x)), net(x));
  nn::Sequential odd = net[Slice(1, {}, 2)];
  CHECK(odd.size() == 2);
  CHECK(odd.named_parameters()[0].name == "3.weight");
  CHECK(odd.parameters()[0].is_same(net.at<nn::Linear>(3).weight));
  odd.append(nn::PReLU());
  CHECK(odd.named_parameters().back().name == "4.weight");
  CHECK(net.slice(3, 1).size() == 0);
  CHECK(net.slice(1, 100, INT64_MAX).size() == 1);
  CHECK_ERROR(ValueError, "step", net.slice(0, 2, 0));
  CHECK(mlp().slice(0, 1)(x).size(1) == 3);
}

TEST_CASE("an error inside a Sequential keeps its type and names the layer") {
  const nn::Sequential net{nn::Identity(), nn::Sequential{relu, nn::Tanh(), nn::Linear(3, 1)}};
  CHECK_ERROR(ShapeError,
              "\n  in layer 2 (Linear) of a Sequential\n  in layer 1 (Sequential) of a Sequential",
              net(ones({2})));
}

TEST_CASE("a layer that a lambda hides from a Sequential is found") {
  const nn::Sequential owning{[layer = nn::Linear(2, 2)](const Tensor& x) { return layer(x); }};
  CHECK_ERROR(ValueError, "does not list the Linear", owning.parameters());

  const nn::Linear extra(2, 2);
  const nn::Sequential borrowing{[&](const Tensor& x) { return extra(x); }};
  CHECK_ERROR(ValueError, "Sequential does not list the Linear", borrowing(ones({2})));

  struct Parent : nn::Model<Parent> {
    void members(nn::Visitor& v) override {
      v("extra", extra);
      v("body", body);
    }
    Tensor forward(const Tensor& x) const { return body(x); }
    nn::Linear extra{2, 2};
    nn::Sequential body{[this](const Tensor& x) { return extra(x); }};
  };
  CHECK(Parent()(ones({2})).requires_grad());
}

}  // namespace
}  // namespace retape
