#include "backends/cuda/counted.h"
#include "backends/cuda/on_both.h"
#include "retape/compile.h"
#include "retape/retape.h"

namespace retape::testing {
namespace {

struct Classifier : nn::Module {
  nn::Linear hidden{6, 8};
  nn::BatchNorm1d norm{8};
  nn::Linear head{8, 3};

  void members(nn::Visitor& v) override {
    v("hidden", hidden);
    v("norm", norm);
    v("head", head);
  }
  Tensor forward(const Tensor& x) { return head(dropout(relu(norm(hidden(x))), {.p = 0.25})); }
};

constexpr auto training_step = [](Classifier& net, optim::Adam& adam, const Tensor& x,
                                  const Tensor& y) {
  adam.zero_grad();
  const Tensor loss = cross_entropy(net.forward(x), y);
  loss.backward();
  nn::clip_grad_norm_(net.parameters(), 0.5);
  adam.step();
  return loss.detach();
};

struct Run {
  std::vector<Tensor> tensors;  ///< the losses, then the model's state and its gradients
  simulator::Counts last_step;
};

Run train_with(const auto& step) {
  constexpr int steps = 14;
  manual_seed(0);
  Classifier net;
  net.to("cuda");
  optim::Adam adam(net.parameters());
  optim::OneCycleLR schedule(adam, 0.1, steps);
  const Tensor x = randn({steps, 32, 6}, first_card);
  const Tensor y = randint(0, 3, {steps, 32}).cuda();
  Run run;
  for (int i = 0; i < steps; ++i) {
    const simulator::Counts before = counted();
    run.tensors.push_back(step(net, adam, x[i], y[i]));
    run.last_step = {.launches = counted().launches - before.launches,
                     .graphs = counted().graphs - before.graphs};
    schedule.step();
  }
  for (const auto& [name, tensor] : net.state_dict()) run.tensors.push_back(tensor);
  for (const Tensor& parameter : net.parameters()) run.tensors.push_back(parameter.grad());
  return run;
}

constexpr auto normalized = [](const Tensor& x) {
  const Tensor y = x - x.sum(0, {.keepdim = true});
  return y - y.sum(1, {.keepdim = true});
};

}  // namespace

TEST_CASE("a compiled training step is one graph, and equals the eager one bit for bit") {
  const Run eager = train_with(training_step);
  const auto step = compile(training_step);
  const Run compiled = train_with(step);
  INFO(to_string(step.report()));
  for (size_t i = 0; i < eager.tensors.size(); ++i) {
    CHECK_SAME(compiled.tensors[i], eager.tensors[i]);
  }
  fmt::print("{} launches eagerly, and {} compiled\n", eager.last_step.launches,
             compiled.last_step.launches);
  CHECK(compiled.last_step.graphs == 1);
  // The others bring the batch in, set the random position and take the results out.
  CHECK(compiled.last_step.launches == 4);
}

TEST_CASE("once tensors stay where they are, a call is the graph's launch alone") {
  const auto into = compile([](const Tensor& out, const Tensor& x) { out.add_(normalized(x)); },
                            {.check_every = 0});
  const Tensor x = whole({5, 7}).cuda();
  const Tensor out = zeros_like(x);
  for (int i = 0; i < 79; ++i) into(out, x);
  const simulator::Counts before = counted();
  into(out, x);
  CHECK(counted().launches - before.launches == 1);
  CHECK(counted().graphs - before.graphs == 1);
  CHECK_SAME(out, 80 * normalized(x));
}

TEST_CASE("a tensor that keeps moving and cannot be staged causes few captures") {
  const auto into = compile([](const Tensor& out, const Tensor& x) { out.add_(normalized(x)); });
  const Tensor x = whole({5, 7}).cuda();
  const Tensor outs = zeros({5, 20, 7}, first_card);
  const int64_t before = counted().captures;
  for (int i = 0; i < 60; ++i) into(outs.select(1, i / 3), x);
  CHECK(counted().captures - before > 1);
  CHECK(counted().captures - before <= 4);
  CHECK_SAME(outs, 3 * normalized(x).unsqueeze(1).expand_as(outs));
}

TEST_CASE("a program whose capture fails runs step by step") {
  const auto solved = [](const Tensor& a, const Tensor& b) {
    return normalized(linalg::solve_triangular(a, b, {.unitriangular = true}));
  };
  const auto compiled = compile(solved);
  const Tensor a = randn({33, 33}, first_card) / 8;
  const Tensor b = randn({33, 7}, first_card);
  const simulator::Counts before = counted();
  for (int i = 0; i < 12; ++i) CHECK_SAME(compiled(a, b), solved(a, b));
  CHECK(compiled.report().replayed_calls > 3);
  CHECK(counted().captures > before.captures);
  CHECK(counted().graphs == before.graphs);
}

TEST_CASE("more moving tensors than one launch copies are all staged") {
  const auto total = [](const std::vector<Tensor>& parts) { return stack(parts).sum(0); };
  const auto compiled = compile(total);
  const int64_t before = counted().graphs;
  for (int i = 0; i < 7; ++i) {
    std::vector<Tensor> parts;
    for (int k = 0; k < 130; ++k) parts.push_back(full(3, i + k % 7, first_card).to(int8));
    CHECK_SAME(compiled(parts), total(parts));
  }
  CHECK(counted().graphs > before);
}

TEST_CASE("a chain passes over memory once, in vectors") {
  const auto chain =
      compile([](const Tensor& a, const Tensor& b) { return (a * b + 0.3).tanh() * a; });
  const Tensor a = randn(4096, first_card);
  const Tensor b = a + 1;
  for (int i = 0; i < 6; ++i) chain(a, b);
  cuda::synchronize();
  const simulator::Counts before = counted();
  chain(a, b);
  cuda::synchronize();
  CHECK(counted().launches - before.launches == 1);
  CHECK(counted().bytes_read - before.bytes_read == 2 * 4 * 4096);
  CHECK(counted().bytes_written - before.bytes_written == 4 * 4096);
  CHECK(counted().accesses - before.accesses == 3 * 4096 / 4);
}

}  // namespace retape::testing
