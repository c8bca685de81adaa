#include <algorithm>

#include "nn/names.h"
#include "retape/retape.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

struct Block : nn::Module {
  nn::Linear linear{2, 3};
  Tensor scale = ones({3}, {.requires_grad = true});
  Tensor mean = rand({3});
  Tensor count = tensor(7);

  void members(nn::Visitor& v) override {
    v("linear", linear);
    v("scale", scale);
    v.buffer("mean", mean);
    v.buffer("count", count);
  }
  Tensor forward(const Tensor& x) const { return (linear(x) - mean) * scale; }
};

struct Net : nn::Module {
  Block block;
  nn::Linear head{3, 1, {.bias = false}};

  void members(nn::Visitor& v) override {
    v("block", block);
    v("head", head);
  }
  Tensor forward(const Tensor& x) const { return head(block.forward(x)); }
};

/// A module that lists whatever a test says.
template <class List>
struct Listing : nn::Module {
  explicit Listing(List how) : list(how) {}
  void members(nn::Visitor& v) override { list(v, *this); }
  List list;
};

static_assert(!std::is_copy_constructible_v<Net> && !std::is_copy_assignable_v<nn::Sequential>);
static_assert(std::is_move_constructible_v<Net> && std::is_move_assignable_v<nn::Sequential>);

TEST_CASE("parameters and buffers are named by their path") {
  const Net net;
  CHECK(names_of(net.named_parameters()) ==
        Names{"block.scale", "block.linear.weight", "block.linear.bias", "head.weight"});
  CHECK(names_of(net.named_buffers()) == Names{"block.mean", "block.count"});
  CHECK(net.parameters().back().is_same(net.head.weight));
  CHECK(net.buffers().front().is_same(net.block.mean));
}

TEST_CASE("a tied parameter is listed once and stays tied") {
  Net net;
  net.block.scale = net.block.linear.bias;
  CHECK(net.parameters().size() == 3);
  net.to(float64);
  CHECK(net.block.scale.data_ptr() == net.block.linear.bias.data_ptr());
}

TEST_CASE("a moved module keeps its parameters") {
  Net net;
  const Tensor weight = net.head.weight;
  const Net moved = std::move(net);
  CHECK(moved.parameters().back().is_same(weight));
}

TEST_CASE("members() must give distinct, plain names and no cycle") {
  Tensor w = ones({1});
  const Listing twice([&](nn::Visitor& v, nn::Module&) { v("w", w), v.buffer("w", w); });
  const Listing dotted([&](nn::Visitor& v, nn::Module&) { v("a.b", w); });
  const Listing cyclic([](nn::Visitor& v, nn::Module& self) { v("self", self); });
  CHECK_ERROR(ValueError, R"(two members are named "w")", twice.parameters());
  CHECK_ERROR(ValueError, "a.b", dotted.parameters());
  CHECK_ERROR(ValueError, "contains itself", cyclic.parameters());
}

TEST_CASE("to() converts parameters, gradients and buffers inside their handles") {
  Net net;
  const Tensor weight = net.head.weight;
  net.forward(ones({4, 2})).sum().backward();
  const Values before = values(weight);
  const Values grad_before = values(weight.grad());

  net.to("cpu", float64);
  CHECK(weight.dtype() == float64);
  CHECK(weight.requires_grad());
  CHECK(values(weight) == before);
  CHECK(values(weight.grad()) == grad_before);
  CHECK(net.block.mean.dtype() == float64);
  CHECK(net.block.count.dtype() == int64);

  net.forward(ones({4, 2}, weight.options())).sum().backward();
  CHECK(weight.grad().dtype() == float64);
  CHECK(values(weight.grad())[0] == doctest::Approx(2 * grad_before[0]));
}

TEST_CASE("a to() that fails changes nothing") {
  Net net;
  CHECK_ERROR(DTypeError, "int32", net.to(int32));
  CHECK_ERROR(DeviceError, "external", net.to("external:7"));
  net.block.mean = net.block.scale * 2;
  CHECK_ERROR(AutogradError, "block.mean", net.to(float64));
  for (const Tensor& parameter : net.parameters()) CHECK(parameter.dtype() == float32);
}

TEST_CASE("copy_from copies values and ties nothing") {
  const Net source;
  Net target;
  const Tensor x = randn({4, 2});
  CHECK(values(target.forward(x)) != values(source.forward(x)));
  target.copy_from(source);
  CHECK(values(target.forward(x)) == values(source.forward(x)));
  CHECK(target.head.weight.data_ptr() != source.head.weight.data_ptr());
  CHECK(target.head.weight.is_leaf());
}

TEST_CASE("copy_from refuses another structure and changes nothing") {
  Net target;
  const Values before = values(target.block.linear.weight);
  Net source;
  source.head = nn::Linear(3, 2, {.bias = false});
  CHECK_ERROR(ShapeError, R"("head.weight" has shape (2, 3))", target.copy_from(source));
  source.head = nn::Linear(3, 1);
  CHECK_ERROR(ValueError, R"(the target has no "head.bias")", target.copy_from(source));
  CHECK_ERROR(ValueError, R"(the source has no "head.bias")", source.copy_from(target));
  target.block.mean = zeros({1}).expand({3});
  CHECK_ERROR(ValueError, "block.mean", target.copy_from(Net()));
  CHECK(values(target.block.linear.weight) == before);
}

TEST_CASE("zero_grad, train and eval reach every descendant") {
  Net net;
  net.forward(ones({2})).backward();
  CHECK(net.block.linear.weight.grad().defined());
  net.zero_grad();
  for (const Tensor& parameter : net.parameters()) CHECK_FALSE(parameter.grad().defined());

  CHECK(net.block.linear.is_training());
  net.eval();
  CHECK_FALSE(net.is_training());
  CHECK_FALSE(net.block.linear.is_training());
  net.train();
  CHECK(net.block.linear.is_training());
}

void check_fills_range(const Tensor& parameter, double bound) {
  const auto [least, most] = std::ranges::minmax(values(parameter));
  CHECK(least >= -bound * 1.000001);
  CHECK(least < -bound * 0.9);
  CHECK(most <= bound * 1.000001);
  CHECK(most > bound * 0.9);
}

TEST_CASE("layers start uniform within 1 / sqrt(fan in), as PyTorch's do") {
  manual_seed(0);
  const nn::Linear linear(25, 400);
  CHECK(linear.weight.shape() == Shape{400, 25});
  check_fills_range(linear.weight, 0.2);
  check_fills_range(linear.bias, 0.2);

  const nn::Conv2d conv(12, 400, {2, 3}, {.groups = 2, .dtype = float64});
  CHECK(conv.weight.shape() == Shape{400, 6, 2, 3});
  CHECK(conv.bias.dtype() == float64);
  check_fills_range(conv.weight, 1.0 / 6);
  check_fills_range(conv.bias, 1.0 / 6);

  CHECK(values(nn::Linear(0, 2).bias) == Values{0, 0});
  check_fills_range(nn::Linear(25, 40, {.dtype = complex64}).weight.view_as_real(), 0.2);
}

TEST_CASE("layers hand their options to their ops") {
  const nn::Conv2d conv(4, 6, 3, {.stride = {2, 1}, .padding = {1, 0}, .dilation = 2, .groups = 2});
  const Tensor x = randn({1, 4, 9, 8});
  CHECK(conv(x).shape() == Shape{1, 6, 4, 4});
  CHECK(values(conv(x)) == values(conv2d(x, conv.weight, conv.bias, {{2, 1}, {1, 0}, 2, 2})));
  CHECK(nn::Conv2d(1, 1, 1, {.bias = false}).parameters().size() == 1);
}

TEST_CASE("layers refuse sizes that make no sense") {
  CHECK_ERROR(ShapeError, "Linear: ", nn::Linear(-1, 2));
  CHECK_ERROR(DTypeError, "int64", nn::Linear(1, 2, {.dtype = int64}));
  CHECK_ERROR(ShapeError, "Conv2d: ", nn::Conv2d(-2, 2, 1));
  CHECK_ERROR(ValueError, "groups", nn::Conv2d(3, 4, 3, {.groups = 2}));
  CHECK_ERROR(ValueError, "groups", nn::Conv2d(3, 4, 3, {.groups = 0}));
  CHECK_ERROR(ValueError, "kernel_size", nn::Conv2d(3, 4, {3, 0}));
  CHECK_ERROR(ValueError, "stride", nn::Conv2d(3, 4, 3, {.stride = 0}));
  CHECK_ERROR(ValueError, "padding", nn::Conv2d(3, 4, 3, {.padding = -1}));
}

TEST_CASE("Sequential chains layers, a program's own modules and functions") {
  nn::Sequential chain(Block(), relu,
                       nn::Sequential(nn::Linear(3, 1), [](const Tensor& x) { return x * 2; }));
  chain.append(neg);
  CHECK(chain.size() == 4);
  CHECK(names_of(chain.named_parameters()) ==
        Names{"0.scale", "0.linear.weight", "0.linear.bias", "2.0.weight", "2.0.bias"});

  const Tensor x = randn({5, 2});
  const auto& head = chain.at<nn::Sequential>(-2).at<nn::Linear>(0);
  CHECK(values(chain(x)) == values(head(relu(chain.at<Block>(0).forward(x))) * -2));
  chain.eval();
  CHECK_FALSE(head.is_training());

  CHECK(nn::Sequential()(x).is_same(x));
  CHECK_ERROR(IndexError, "4 layers", chain[4]);
  CHECK_ERROR(ValueError, "another type", chain.at<nn::Linear>(0));
}

}  // namespace
}  // namespace retape
