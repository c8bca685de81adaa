#include <algorithm>
#include <thread>

#include "io/scratch.h"
#include "onnx/files.h"

namespace retape::testing::spelled {
namespace {

/// tanh(x @ w + b) * 2, reshaped to (n, 1, 2) by the shape of x.
std::string layer_graph(const std::string& activation = "Tanh") {
  return floats("fc.weight", {2, 2}, {1, 2, 3, 4}) + floats("fc.bias", 2, {0.5, -0.5}) +
         floats("two", {}, {2}) + integers("rest", {1, 2}) + input("x", {-1, 2}) +
         node("Gemm", {"x", "fc.weight", "fc.bias"}, {"sum"}) +
         node(activation, {"sum"}, {"active"}) +
         node("Cast", {"active"}, {"cast"}, integer_attribute("to", float_type)) +
         node("Mul", {"cast", "two"}, {"doubled"}) +
         node("Shape", {"x"}, {"n"}, integer_attribute("end", 1)) +
         node("Concat", {"n", "rest"}, {"shape"}, integer_attribute("axis", 0)) +
         node("Reshape", {"doubled", "shape"}, {"y"}) + output("y");
}

Tensor by_formula(const Tensor& x) {
  const Tensor sum =
      x.matmul(tensor({{1, 2}, {3, 4}}, x.options())) + tensor({0.5, -0.5}, x.options());
  return (2 * sum.tanh()).unsqueeze(1);
}

Tensor call_model(const onnx::Model& net, const Tensor& x) { return net(x); }

TEST_CASE("an imported model is an ordinary module") {
  onnx::Model net = loaded(layer_graph());
  const Tensor x = randn({3, 2}) / 4;
  CHECK_CLOSE(net(x), by_formula(x));
  CHECK_EQ(names(net.state_dict()), Names{"fc.weight", "fc.bias"});
  CHECK_EQ(net.parameter_count(), 6);
  CHECK_EQ(net.extra_repr(), "x: float32[n, 2] -> y");

  const onnx::Model before = net.clone();
  optim::SGD sgd(net.parameters(), {.lr = 0.5});
  net(x).sum().backward();
  sgd.step();
  CHECK_FALSE(net(x).allclose(by_formula(x)));
  CHECK_CLOSE(before(x), by_formula(x));
  net.load_state_dict(before.state_dict());
  CHECK_CLOSE(net(x), by_formula(x));

  nn::Sequential both{std::move(net), nn::Flatten()};
  CHECK_CLOSE(both(x), by_formula(x).flatten(1));
}

TEST_CASE("its casts and constants follow its precision, so its gradients can be checked") {
  onnx::Model net = loaded(layer_graph());
  net.to(float64);
  const Tensor x = (randn({3, 2}, {.dtype = float64}) / 4).requires_grad_();
  CHECK_CLOSE(net(x), by_formula(x), {1e-14, 1e-14});
  const auto by_all = [&](const Tensor& input, const Tensor& weight) {
    return func::functional_call(net, StateDict{{"fc.weight", weight}}, input);
  };
  const Tensor weight = randn({2, 2}, {.dtype = float64, .requires_grad = true});
  CHECK(gradcheck(by_all, {x, weight}));
  CHECK(gradgradcheck(by_all, {x, weight}));
  CHECK_ERROR(DTypeError, R"("x" must be float64, got float32)", net(randn({3, 2})));
}

TEST_CASE("it works under the transforms") {
  const onnx::Model net = loaded(layer_graph());
  const auto imported = [&](const Tensor& x) { return net(x); };
  const Tensor stacks = randn({4, 3, 2}) / 4;
  CHECK_CLOSE(func::vmap(imported)(stacks), func::vmap(by_formula)(stacks));
  CHECK_CLOSE(func::jacfwd(imported)(stacks[0]), func::jacrev(by_formula)(stacks[0]), {1e-4, 1e-5});
}

TEST_CASE("a compiled call replays shape arithmetic, and tells graphs apart") {
  const NoGrad off;
  const auto compiled = compile(call_model, {.fullgraph = true});
  onnx::Model net = loaded(layer_graph());
  for (const int64_t batch : {1, 5, 1}) {
    for (int i = 0; i < 6; ++i) {
      const Tensor x = randn({batch, 2}) / 4;
      CHECK_CLOSE(compiled(net, x), by_formula(x));
    }
  }
  CHECK(compiled.report().replayed_calls >= 9);
  // Each may well get the addresses of the one before the last.
  for (const char* activation : {"Sin", "Cos", "Atan", "Relu"}) {
    net = loaded(layer_graph(activation));
    for (int i = 0; i < 6; ++i) CHECK_CLOSE(compiled(net, ones({1, 2})), net(ones({1, 2})));
  }
}

TEST_CASE("threads may call one model at once") {
  const OnHost host;
  const onnx::Model net = loaded(layer_graph());
  const Tensor x = randn({3, 2}) / 4;
  std::vector<Tensor> results(4);
  {
    std::vector<std::jthread> threads;
    for (Tensor& result : results) threads.emplace_back([&] { result = net(x); });
  }
  for (const Tensor& result : results) CHECK_CLOSE(result, by_formula(x));
}

TEST_CASE("inputs and outputs go by position or by name") {
  const std::string graph = input("a", 1) + input("b", 1) + node("Sub", {"a", "b"}, {"less"}) +
                            node("Neg", {"a"}, {"inner"}) + node("Exp", {"inner"}, {"decay"}) +
                            output("less") + output("decay");
  const onnx::Model net = loaded(graph);
  const Tensor a = full(1, 3.0);
  CHECK_SAME(net(std::vector{a, ones(1)})[0], a - 1);
  const StateDict results = net.run({{"b", ones(1)}, {"a", a}});
  CHECK_EQ(names(results), Names{"less", "decay"});
  CHECK_SAME(results["less"], a - 1);
  CHECK_ERROR(ValueError, "it has 2 outputs", net(a, a));
  CHECK_ERROR(ValueError, "expected 2 inputs, got 1", net(std::vector{a}));
  CHECK_ERROR(ValueError, R"("b" is missing)", net.run({{"a", a}}));
  CHECK_ERROR(ValueError, R"(no input named "c")", net.run({{"a", a}, {"c", a}}));
  CHECK_ERROR(ShapeError, R"("b" must have shape (1), got (2,))", net(std::vector{a, ones(2)}));

  CHECK_SAME(loaded(graph, {.outputs = {"inner"}})(a), -a);
  CHECK_ERROR(ValueError, R"(no node has an output named "z")", loaded(graph, {.outputs = {"z"}}));
}

TEST_CASE("an error in a node names it") {
  const onnx::Model net = loaded(input("x", -1) + floats("w", 3, {1, 2, 3}) +
                                 node("Add", {"x", "w"}, {"y"}) + output("y"));
  CHECK_ERROR(ShapeError, R"(onnx::Model: Add "y": )", net(ones(2)));
}

TEST_CASE("a constant is not trained unless it is asked for, and a result cannot change it") {
  CHECK_EQ(names(loaded(layer_graph(), {.parameters = {"two"}}).state_dict()),
           Names{"two", "fc.weight", "fc.bias"});
  CHECK_ERROR(ValueError, R"(no floating-point tensor named "rest")",
              loaded(layer_graph(), {.parameters = {"rest"}}));
  const onnx::Model constant = loaded(floats("c", {}, {2}) + output("c"));
  constant(std::vector<Tensor>())[0].zero_();
  CHECK_SAME(constant(std::vector<Tensor>())[0], tensor(2.F));
}

TEST_CASE("a bias of one element is trained, and a mean is not") {
  const onnx::Model net =
      loaded(floats("mean", 2, {1, 2}) + floats("w", {2, 1}, {3, 4}) + floats("b", 1, {5}) +
             input("x", {1, 2}) + node("Sub", {"x", "mean"}, {"centred"}) +
             node("MatMul", {"centred", "w"}, {"product"}) +
             node("Cast", {"product"}, {"cast"}, integer_attribute("to", float_type)) +
             node("Add", {"cast", "b"}, {"y"}) + output("y"));
  CHECK_EQ(names(StateDict(net.named_parameters())), Names{"w", "b"});
}

TEST_CASE("names that no tree of modules can hold are made to fit") {
  const Texts given = {"a", "a.b", "a_b", ".c", "d..e", "bad\xff"};
  std::string graph;
  for (const std::string& name : given) graph += floats(name, 2, {1, 2});
  const onnx::Model net = loaded(graph + node("Sum", given, {"y"}) + output("y"));
  CHECK_EQ(names(net.state_dict()), Names{"a_1", "a_b", "_c", "d__e", "bad\\xff", "a.b"});
  CHECK_SAME(net(std::vector<Tensor>())[0], tensor({6.F, 12.F}));
}

TEST_CASE("Keras's models give Keras's outputs and gradients") {
  const auto compiled = compile(call_model, {.fullgraph = true});
  for (const std::string name : {"mlp", "cnn", "decoder", "recurrent", "transformer"}) {
    CAPTURE(name);
    const std::string stem = RETAPE_TESTS "/onnx/fixtures/keras_" + name;
    const onnx::Model net = onnx::load(stem + ".onnx");
    const StateDict saved = load(stem + ".npz");
    const auto value = [&](const char* key) { return saved[key].to(get_default_device()); };
    const Tensor x = value("x").requires_grad_();
    CHECK_CLOSE(net(x), value("y"), {1e-4, 1e-5});
    CHECK_CLOSE(autograd::grad({net(x).sin().sum()}, {x})[0], value("gradient"), {1e-4, 1e-5});
    const NoGrad off;
    for (int i = 0; i < 5; ++i) CHECK_CLOSE(compiled(net, x.detach()), value("y"), {1e-4, 1e-5});
  }
}

TEST_CASE("the guide lists the supported operators") {
  const std::string guide = contents(RETAPE_TESTS "/../docs/onnx.md");
  const size_t start = guide.find("| Operators |");
  REQUIRE(start != std::string::npos);
  const std::string table = guide.substr(start, guide.find("\n\n", start) - start);
  std::istringstream pieces(table);
  Names listed;
  for (std::string between, name;
       std::getline(pieces, between, '`') && std::getline(pieces, name, '`');) {
    listed.push_back(name);
  }
  std::ranges::sort(listed);
  CHECK_EQ(listed, onnx::supported_operators());
}

}  // namespace
}  // namespace retape::testing::spelled
