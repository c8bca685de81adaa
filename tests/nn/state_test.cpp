#include <sstream>
#include <tuple>

#include "nn/names.h"
#include "retape/nn/conv.h"
#include "retape/nn/linear.h"
#include "retape/nn/module_list.h"
#include "retape/nn/normalization.h"
#include "retape/nn/parameter_vector.h"
#include "retape/nn/sequential.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

struct Stack : nn::Module {
  nn::ModuleList<nn::Linear> layers{3, [](int64_t i) { return nn::Linear(2, i < 2 ? 2 : 500); }};
  Tensor gain = ones({2}, {.requires_grad = true});
  Tensor mean = rand({2});
  Tensor scratch = rand({2});

  void members(nn::Visitor& v) override {
    v("layers", layers);
    v.buffer("mean", mean);
    v.buffer("scratch", scratch, {.persistent = false});
    v("gain", gain);
  }
  std::string extra_repr() const override { return "depth=3"; }
};

TEST_CASE("a state dict has PyTorch's order, each name of a tied tensor, and no scratch") {
  Stack net;
  net.layers[1].weight = net.layers[0].weight;
  const StateDict state = net.state_dict();
  CHECK(names_of(state) == Names{"gain", "mean", "layers.0.weight", "layers.0.bias",
                                 "layers.1.weight", "layers.1.bias", "layers.2.weight",
                                 "layers.2.bias"});
  CHECK(state["layers.1.weight"].data_ptr() == net.layers[0].weight.data_ptr());
  CHECK_FALSE(state["gain"].requires_grad());
  CHECK(net.parameter_count() == 2 + 6 + 2 + 1500);
}

TEST_CASE("loading converts values, and keeps each tensor's handle, dtype and device") {
  Stack source;
  source.to("cpu", float64);
  Stack net;
  const Tensor weight = net.layers[0].weight;
  const Values scratch = values(net.scratch);
  const auto [missing, unexpected] = net.load_state_dict(source.state_dict());
  CHECK(missing.size() + unexpected.size() == 0);
  CHECK(values(weight) == values(source.layers[0].weight));
  CHECK(values(net.mean) == values(source.mean));
  CHECK(values(net.scratch) == scratch);
  CHECK(weight.dtype() == float32);
  CHECK(weight.device() == get_default_device());
  CHECK(weight.is_leaf());
}

TEST_CASE("an unreadable entry is an error if the module needs it, and otherwise unexpected") {
  Stack net;
  StateDict state = Stack().state_dict();
  state.set_unreadable("args", "it is an object");
  CHECK_ERROR(ValueError, R"(unexpected keys: "args")", net.load_state_dict(state));
  CHECK(net.load_state_dict(state, {.strict = false}).unexpected_keys.size() == 1);
  state.set_unreadable("gain", "it is float8");
  CHECK_ERROR(IoError, "it is float8", net.load_state_dict(state, {.strict = false}));
}

TEST_CASE("a load that fails lists every fault and changes nothing") {
  Stack net;
  const Values before = values(net.layers[0].weight);
  StateDict state = Stack().state_dict();
  state.erase("gain");
  state.erase("layers.2.bias");
  state.set("scratch", ones({2}));
  state.set("mean", ones({3}));
  state.set("layers.1.bias", ones({2, 1}));
  CHECK_EQ(message_of<ValueError>([&] { net.load_state_dict(state); }),
           R"(load_state_dict: the state does not fit the module:
  missing keys: "gain", "layers.2.bias"
  unexpected keys: "scratch"
  "mean" has shape (3,) in the state and (2,) in the module
  "layers.1.bias" has shape (2, 1) in the state and (2,) in the module)");
  CHECK_ERROR(ShapeError, "mean", net.load_state_dict(state, {.strict = false}));
  state.erase("layers.1.bias");
  state.set("mean", ones({2}, {.dtype = complex64}));
  CHECK_ERROR(DTypeError, "mean", net.load_state_dict(state, {.strict = false}));
  state.set("mean", ones({2}));
  net.mean = zeros({1}).expand({2});
  CHECK_ERROR(ValueError, "overlap", net.load_state_dict(state, {.strict = false}));
  CHECK(values(net.layers[0].weight) == before);

  net.mean = zeros({2});
  const auto [missing, unexpected] = net.load_state_dict(state, {.strict = false});
  CHECK(missing == Names{"gain", "layers.1.bias", "layers.2.bias"});
  CHECK(unexpected == Names{"scratch"});
  CHECK_SAME(net.layers[0].weight, state["layers.0.weight"]);
}

TEST_CASE("a module can load its own state with the names swapped") {
  Stack net;
  const Values mean = values(net.mean);
  const StateDict own = net.state_dict();
  net.load_state_dict({{"gain", own["mean"]}, {"mean", own["gain"]}}, {.strict = false});
  CHECK(values(net.gain) == mean);
  CHECK(values(net.mean) == Values{1, 1});
}

TEST_CASE("a count of batches may be absent, or have one dim, as in old checkpoints") {
  nn::BatchNorm1d norm(2);
  StateDict state = norm.state_dict();
  state.set("num_batches_tracked", tensor({7}));
  norm.load_state_dict(state);
  state.erase("num_batches_tracked");
  CHECK(norm.load_state_dict(state).missing_keys.empty());
  CHECK_SAME(norm.num_batches_tracked, tensor(7));
}

TEST_CASE("loading overwrites values that a tape has saved, which backward then refuses") {
  nn::Linear layer(2, 2);
  const Tensor loss = layer.weight.square().sum();
  layer.load_state_dict(nn::Linear(2, 2).state_dict());
  CHECK_THROWS_AS(loss.backward(), AutogradError);
}

TEST_CASE("children, modules and apply go through the tree in PyTorch's order") {
  Stack net;
  CHECK(names_of(net.named_children()) == Names{"layers"});
  CHECK(names_of(net.named_modules()) == Names{"", "layers", "layers.0", "layers.1", "layers.2"});
  CHECK(net.layers.children().back() == &net.layers[-1]);
  CHECK(net.modules().front() == &net);

  std::vector<nn::Module*> seen;
  net.apply([&](nn::Module& module) { seen.push_back(&module); });
  CHECK(seen == std::vector<nn::Module*>{&net.layers[0], &net.layers[1], &net.layers[2],
                                         &net.layers, &net});
  int64_t outputs = 0;
  net.apply<nn::Linear>([&](nn::Linear& layer) { outputs += layer.out_features(); });
  CHECK(outputs == 504);
  CHECK_ERROR(IndexError, "3 modules", net.layers[3]);
}

TEST_CASE("a module that is listed twice is visited once and stored twice") {
  struct Twice : nn::Module {
    nn::Linear layer{1, 1, {.bias = false}};
    void members(nn::Visitor& v) override { v("a", layer), v("b", layer); }
  } net;
  int visits = 0;
  net.apply([&](nn::Module& /*module*/) { ++visits; });
  CHECK(visits == 2);
  CHECK(net.children().size() == 1);
  CHECK(net.modules().size() == 2);
  CHECK(names_of(net.state_dict()) == Names{"a.weight", "b.weight"});
}

TEST_CASE("a frozen layer gets no gradient, and passes one on") {
  nn::Sequential net(nn::Linear(2, 2), nn::Linear(2, 1));
  net[1].requires_grad_(false);
  net(ones({2})).backward();
  CHECK(net.at<nn::Linear>(0).weight.grad().defined());
  CHECK_FALSE(net.at<nn::Linear>(1).weight.grad().defined());

  net.requires_grad_(false);
  net.at<nn::Linear>(1).bias = tensor({1});
  CHECK_ERROR(DTypeError, "1.bias", net.requires_grad_());
  CHECK_FALSE(net.at<nn::Linear>(0).weight.requires_grad());
}

TEST_CASE("to() changes the precision, and real and complex tensors stay what they are") {
  nn::Linear wholly_real(1, 1);
  wholly_real.to(complex128);
  CHECK(wholly_real.weight.dtype() == complex128);

  Stack net;
  const Tensor first = complex(tensor({1.0, 2.0}), tensor({3.0, 4.0}));
  net.gain = first.clone().requires_grad_();
  net.gain.set_grad(2 * first);
  for (const auto& [asked, real, complex] : {std::tuple{float64, float64, complex128},
                                             {complex64, float32, complex64},
                                             {complex128, float64, complex128},
                                             {float16, float16, complex64}}) {
    net.to(asked);
    CHECK_SAME(net.gain.detach(), first.to(complex));
    CHECK_SAME(net.gain.grad(), 2 * first.to(complex));
    CHECK(net.mean.dtype() == real);
    CHECK(net.layers[0].weight.dtype() == real);
  }
  CHECK_ERROR(DTypeError, R"("gain" is complex)", Stack().copy_from(net));
}

TEST_CASE("a checkpoint counts its batch once in the running statistics") {
  nn::BatchNorm1d norm(1, {.momentum = 0.5});
  const auto block = [&](const Tensor& h) { return norm(h); };
  autograd::checkpoint(block, tensor({{2.0}, {6.0}})).square().sum().backward();
  CHECK_CLOSE(norm.running_mean, tensor({2.0}));
  CHECK_CLOSE(norm.running_var, tensor({4.5}));
  CHECK_SAME(norm.num_batches_tracked, tensor(1));

  nn::InstanceNorm1d instance(1, {.momentum = 0.5, .track_running_stats = true});
  const auto other_block = [&](const Tensor& h) { return instance(h); };
  autograd::checkpoint(other_block, tensor({{{2.0, 6.0}}}, {.requires_grad = true}))
      .square()
      .sum()
      .backward();
  CHECK_CLOSE(instance.running_mean, tensor({2.0}));
  CHECK_CLOSE(instance.running_var, tensor({4.5}));
}

TEST_CASE("to() gives 4-d tensors and their gradients a memory format") {
  nn::Conv2d conv(2, 3, 2);
  const Tensor x = randn({1, 2, 4, 4});
  const Tensor expected = conv(x);
  expected.sum().backward();
  conv.to(MemoryFormat::channels_last);
  CHECK(conv.weight.stride() == Shape{8, 1, 4, 2});
  CHECK(conv.weight.grad().stride() == Shape{8, 1, 4, 2});
  CHECK_CLOSE(conv(x), expected);
  conv.to(MemoryFormat::contiguous);
  CHECK(conv.weight.is_contiguous());
}

TEST_CASE("parameters go to one vector and back") {
  nn::Conv2d conv(2, 1, {1, 2});
  conv.to(MemoryFormat::channels_last);
  nn::vector_to_parameters(arange(5, {.dtype = float64}), conv.parameters());
  CHECK(values(conv.weight) == Values{0, 1, 2, 3});
  CHECK_FALSE(conv.weight.is_contiguous());

  const Tensor vec = nn::parameters_to_vector(conv.parameters());
  CHECK_SAME(vec, arange(5.0));
  vec.square().sum().backward();
  CHECK(values(conv.bias.grad()) == Values{8});

  CHECK_ERROR(ShapeError, "5 elements", nn::vector_to_parameters(ones({6}), conv.parameters()));
  CHECK_ERROR(ValueError, "no parameters", nn::parameters_to_vector({}));
  CHECK(values(conv.bias) == Values{4});
}

TEST_CASE("a summary is PyTorch's, with a count of parameters") {
  Stack net;
  net.layers[2].requires_grad_(false);
  CHECK_EQ(fmt::format("{}", net), R"(Stack(
  depth=3
  (layers): ModuleList(
    (0-1): 2 x Linear(in_features=2, out_features=2, bias=True)
    (2): Linear(in_features=2, out_features=500, bias=True)
  )
)
1,514 parameters, 1,500 frozen)");

  std::ostringstream text;
  text << nn::Sequential(nn::Conv1d(1, 1, 1, {.bias = false}), relu);
  CHECK_EQ(text.str(), R"(Sequential(
  (0): Conv1d(1, 1, kernel_size=(1,), stride=(1,), bias=False)
  (1): FunctionModule()
)
1 parameter)");
}

}  // namespace
}  // namespace retape
