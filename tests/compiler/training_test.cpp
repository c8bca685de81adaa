// Whole training steps, compiled beside their eager twins.

#include <memory>
#include <thread>

#include "compiler/net.h"
#include "compiler/replayed.h"
#include "retape/nn/conv.h"
#include "retape/nn/embedding.h"
#include "retape/nn/pooling.h"
#include "retape/nn/recurrent.h"
#include "retape/nn/sequential.h"
#include "retape/nn/transformer.h"
#include "retape/ops/autocast.h"
#include "retape/ops/checkpoint.h"
#include "retape/optim/adadelta.h"
#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/adamax.h"
#include "retape/optim/clip_grad.h"
#include "retape/optim/lr_scheduler.h"
#include "retape/optim/nadam.h"
#include "retape/optim/radam.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/rprop.h"
#include "retape/optim/sgd.h"

namespace retape::testing {
namespace {

constexpr int training_steps = 10;

/// Trains a net for a while under a schedule that changes rate and momentum at every step.
template <class Optimizer, class Net, class Step>
Net trained(Net (*make)(), Tensor (*batch)(), const Step& step) {
  manual_seed(1);
  Net net = make();
  Optimizer optimizer(net.parameters());
  optim::CosineAnnealingLR schedule(optimizer, training_steps);
  optim::ParamGroup& group = optimizer.param_groups()[0];
  for (int i = 0; i < training_steps; ++i) {
    for (const char* name : {"momentum", "betas.0"}) {
      if (group.contains(name)) group.set(name, 0.9 - 0.01 * i);
    }
    step(net, optimizer, batch());
    schedule.step();
  }
  return net;
}

template <class Optimizer = optim::Adam, class Net, class Step>
void check_training(Net (*make)(), Tensor (*batch)(), Step step) {
  const auto compiled = compile(step, {.fullgraph = true});
  check_twins(trained<Optimizer>(make, batch, compiled), trained<Optimizer>(make, batch, step));
  CHECK_GE(compiled.report().replayed_calls, training_steps - 4);
  CHECK_EQ(compiled.report().programs.size(), 1);
}

SmallNet small_net() { return {}; }
Tensor small_batch() { return randn({5, 4}); }

constexpr auto usual_step = [](auto& net, auto& optimizer, const Tensor& x) {
  optimizer.zero_grad();
  Tensor loss = net(x).square().mean();
  loss.backward();
  nn::clip_grad_norm_(net.parameters(), 0.3);
  optimizer.step();
  return loss;
};

TEST_CASE_TEMPLATE("a compiled step follows a schedule", Optimizer, optim::SGD, optim::Adam,
                   optim::AdamW, optim::RMSprop, optim::Adagrad, optim::Adadelta, optim::Adamax,
                   optim::NAdam, optim::RAdam, optim::Rprop) {
  check_training<Optimizer>(small_net, small_batch, usual_step);
}

TEST_CASE("a compiled step may zero the gradients last, or keep their tensors") {
  check_training(small_net, small_batch, [](SmallNet& net, optim::Adam& adam, const Tensor& x) {
    net(x).sum().backward();
    adam.step();
    adam.zero_grad();
  });
  check_training(small_net, small_batch, [](SmallNet& net, optim::Adam& adam, const Tensor& x) {
    adam.zero_grad({.set_to_none = false});
    for (const Tensor& half : x.split(3)) net(half).sum().backward();
    adam.step();
  });
}

TEST_CASE("a compiled step trains under autocast") {
  check_training(small_net, small_batch, [](SmallNet& net, optim::Adam& adam, const Tensor& x) {
    const Autocast mixed(x.device(), {.dtype = bfloat16});
    return usual_step(net, adam, x);
  });
}

nn::Sequential smooth_net() {
  return nn::Sequential{nn::Linear(4, 8), nn::Tanh(), nn::Linear(8, 1)};
}

TEST_CASE("a compiled step trains on second derivatives") {
  check_training(
      smooth_net, small_batch, [](nn::Sequential& net, optim::Adam& adam, const Tensor& points) {
        const Tensor x = points.detach().requires_grad_();
        const Tensor slope = autograd::grad({net(x).sum()}, {x}, {.create_graph = true})[0];
        const Tensor bend = autograd::grad({slope.sum()}, {x}, {.create_graph = true})[0];
        adam.zero_grad();
        (bend + slope - 1).square().mean().backward();
        adam.step();
      });
}

TEST_CASE("a compiled step trains through a checkpoint") {
  check_training(
      smooth_net, small_batch, [](nn::Sequential& net, optim::Adam& adam, const Tensor& x) {
        adam.zero_grad();
        autograd::checkpoint([&](const Tensor& input) { return net(input); }, x).sum().backward();
        adam.step();
      });
}

TEST_CASE("a compiled step trains convolutions") {
  check_training(
      +[] {
        return nn::Sequential{nn::Conv2d(2, 4, 3), nn::BatchNorm2d(4), relu, nn::MaxPool2d(2),
                              nn::Conv2d(4, 3, 1)};
      },
      +[] { return randn({2, 2, 6, 6}); }, usual_step);
}

struct SequenceNet : nn::Model<SequenceNet> {
  nn::Embedding table{7, 8};
  nn::TransformerEncoderLayer block{8, 2, {.dim_feedforward = 8}};
  nn::LSTM lstm{8, 7};

  void members(nn::Visitor& v) override {
    v("table", table);
    v("block", block);
    v("lstm", lstm);
  }
  Tensor forward(const Tensor& tokens) {
    return cross_entropy(lstm(block(table(tokens))).output.flatten(0, 1), tokens.flatten());
  }
};

TEST_CASE("a compiled step trains embeddings, attention and recurrent layers") {
  check_training(+[] { return SequenceNet(); }, +[] { return randint(0, 7, {3, 2}); }, usual_step);
}

TEST_CASE("an index out of range stops a replay before the optimiser's step") {
  const OnHost on_host;
  SmallNet net;
  optim::SGD sgd(net.parameters());
  const auto step = compile([](SmallNet& model, optim::SGD& optimizer, const Tensor& labels) {
    optimizer.zero_grad();
    cross_entropy(model(randn({2, 4})), labels).backward();
    optimizer.step();
  });
  for (int i = 0; i < calls_until_replay; ++i) step(net, sgd, tensor({0, 3}));
  const Tensor weight = net.last.weight.clone();
  const int64_t recordings = step.report().recorded_calls;
  CHECK_THROWS_AS(step(net, sgd, tensor({0, 4})), IndexError);
  CHECK_SAME(net.last.weight, weight);
  CHECK_FALSE(net.last.weight.grad().defined());
  step(net, sgd, tensor({0, 3}));
  CHECK_FALSE(net.last.weight.equal(weight));
  CHECK_EQ(step.report().recorded_calls, recordings);
}

void on_threads(int count, FunctionRef<void(int)> work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

TEST_CASE("several threads call one compiled inference function at once") {
  const OnHost on_host;
  SmallNet net;
  net.eval();
  const auto infer = compile([](SmallNet& model, const Tensor& x) {
    const NoGrad off;
    return model(x);
  });
  const Tensor batches = randn({4, 500, 3, 4});
  const Tensor expected = net(batches.flatten(0, 2)).view_as(batches).detach();
  const Tensor results = empty_like(batches);
  on_threads(4, [&](int thread) {
    for (int i = 0; i < 500; ++i) results[thread][i].copy_(infer(net, batches[thread][i]));
  });
  CHECK_CLOSE(results, expected);
  CHECK_GT(infer.report().replayed_calls, 1900);
}

TEST_CASE("threads that add to one gradient lose nothing") {
  const OnHost on_host;
  const Tensor weight = zeros({100}, {.requires_grad = true});
  const auto add_one = [](const Tensor& leaf) { leaf.sum().backward(); };
  const auto compiled = compile(add_one);
  on_threads(3, [&](int thread) {
    for (int i = 0; i < 2000; ++i) thread == 0 ? add_one(weight) : compiled(weight);
  });
  CHECK_SAME(weight.grad(), full({100}, 6000.0));
  CHECK_GT(compiled.report().replayed_calls, 3000);
}

}  // namespace
}  // namespace retape::testing
