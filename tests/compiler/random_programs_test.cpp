// Runs random programs on two equal worlds, eagerly in one and compiled in the other, with random
// changes between the calls. After each call the two must be equal to the bit.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>

#include "compiler/net.h"
#include "compiler/replayed.h"
#include "retape/ops/autocast.h"
#include "retape/optim/adam.h"
#include "retape/optim/clip_grad.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/sgd.h"
#include "support/long_cases.h"

namespace retape::testing {
namespace {

using Tensors = std::vector<Tensor>;

/// What `a`, `b` and `c` mean depends on the action.
struct Statement {
  int action, a, b, c;
};

using Script = std::vector<Statement>;

constexpr int replayable_actions = 24;
constexpr int all_actions = replayable_actions + 5;

/// Every value is (4,) or (rows, 4), so that most statements make sense. The others throw.
void execute(const Statement& s, Tensors& values, SmallNet& net, optim::Optimizer& optimizer,
             double number, Generator& generator) {
  const Tensor a = values[s.a % values.size()];
  const Tensor b = values[s.b % values.size()];
  const Tensor rows = a.dim() == 2 ? a : a.expand({2, 4});
  const Tensor row = b.dim() == 2 ? b[s.c % 2] : b;
  const auto add = [&](const Tensor& value) { values.push_back(value); };
  const auto learn = [&](const Tensor& loss) {
    if (loss.requires_grad()) loss.backward({.retain_graph = true});
  };
  switch (s.action) {
    case 0: return add(a + b);
    case 1: return add((a * b - s.c).tanh());
    case 2: return add(a.sin() * number + net.gain);
    case 3: return add(where(a > b, a, b / 3).relu());
    case 4: return add(row);
    case 5: return add(a.detach());
    case 6: return add(rows.t().contiguous().t().flip(0));
    case 7: return add(stack({row[1] * row[0], row[2].cos(), row[3] - number, row.sum()}));
    case 8: return add(net(rows.to(net.first.weight.dtype())));
    case 9:
      return add(dropout(a, {.p = 0.5}) +
                 randn({4}, {.generator = s.c % 2 ? &generator : nullptr}));
    case 10: return add(a.softmax(-1) + tensor({1.0, 2.0, 3.0, 4.0}).mul_(s.c));
    case 11: return add(a.index_select(-1, b.detach().flatten().narrow(0, 0, 4).argsort()));
    case 12: return add(a.clone().mul_(row));
    case 13: {
      const NoGrad off;
      return static_cast<void>(a.mul_(0.5).add_(row.clone()));
    }
    case 14:
      return static_cast<void>(a.detach().narrow(-1, 1, 2).copy_(row.detach().narrow(0, 0, 2) + 1));
    case 15: return add(zeros({4}).narrow(0, 0, 4).add_(row));
    case 16: return learn((a * b).mean());
    case 17: return optimizer.zero_grad({.set_to_none = s.c % 3 != 0});
    case 18: return optimizer.step();
    case 19:
      optimizer.zero_grad();
      learn(net(rows.detach().to(net.first.weight.dtype())).square().mean());
      nn::clip_grad_norm_(net.parameters(), 0.5);
      return optimizer.step();
    case 20: {
      const Tensor x = a.detach().clone().requires_grad_();
      return add(autograd::grad({(x.tanh() * b).sum()}, {x}, {.create_graph = true})[0]);
    }
    case 21: {
      const Autocast mixed(a.device(), {.dtype = bfloat16});
      return add(rows.matmul(eye(4, {.dtype = rows.dtype()})).to(a.dtype()));
    }
    case 22: return add(a * optimizer.lr());
    case 23: return add(net.last.bias.grad().defined() ? net.last.bias.grad() * 2 : a);
    // These cannot be replayed.
    case 24: return add(a * ++net.calls);
    case 25: return static_cast<void>(net.memory = row.detach().to(net.memory.dtype()) / 2);
    case 26: return add(a.sum().item<double>() > 0 ? a : -a);
    case 27: return optimizer.set_lr(optimizer.lr() * 0.9);
    default: return manual_seed(s.c);
  }
}

Tensors run_script(const Script& script, SmallNet& net, optim::Optimizer& optimizer,
                   const Tensors& inputs, double number, Generator& generator) {
  Tensors values = inputs;
  for (const Statement& statement : script)
    execute(statement, values, net, optimizer, number, generator);
  return {values.back(), values[script[0].c % values.size()].detach()};
}

struct World {
  explicit World(uint32_t seed) : dice(seed) {
    const std::vector<Tensor> parameters = net.parameters();
    switch (roll(3)) {
      case 0: optimizer = std::make_unique<optim::Adam>(parameters); break;
      case 1:
        optimizer = std::make_unique<optim::SGD>(parameters, optim::SGDOptions{.momentum = 0.5});
        break;
      default: optimizer = std::make_unique<optim::RMSprop>(parameters);
    }
  }

  int roll(int sides) { return static_cast<int>(dice() % sides); }

  /// A new batch at another place in its storage, and two tensors that may alias it or each other.
  Tensors next_inputs() {
    Tensor x = randn({rows + 3, 4}).narrow(0, roll(3), rows);
    if (is_transposed) x = x.t().contiguous().t();
    if (x_requires_grad) x = x.detach().requires_grad_();
    const Tensor others[] = {state, x, x.detach()[1], net.memory, net.last.bias};
    return {x, state, others[alias]};
  }

  void change() {
    optim::ParamGroup& group = optimizer->param_groups()[0];
    switch (roll(19)) {
      case 0: rows = 2 + roll(3); break;
      case 1: optimizer->set_lr(0.01 * (1 + roll(5))); break;
      case 2: group.set("weight_decay", 0.1 * roll(2)); break;
      case 3: group.set(group.contains("momentum") ? "momentum" : "betas.0", 0.3 * roll(3)); break;
      case 4: net.train(roll(2) == 0); break;
      case 5: net.first.requires_grad_(roll(2) == 0); break;
      case 6: net.load_state_dict(SmallNet().state_dict()); break;
      case 7: optimizer->load_state_dict(optimizer->state_dict()); break;
      case 8: net.to(roll(2) == 0 ? float64 : float32); break;
      case 9: manual_seed(roll(3)); break;
      case 10: generator.manual_seed(roll(3)); break;
      case 11: (roll(2) == 0 ? number : net.gain) = roll(3); break;
      case 12: net.drop.p = 0.25 * roll(3); break;
      case 13: net.memory = randn({4}); break;
      case 14: state.set_data(randn({4})); break;
      case 15: alias = roll(5); break;
      case 16: (roll(2) == 0 ? is_transposed : x_requires_grad) ^= true; break;
      case 17: net.zero_grad(); break;
      default:
        state.data_ptr<float>()[roll(4)] = 2;
        static_cast<unsigned char*>(net.last.weight.data_ptr())[2] ^= 1U;
    }
  }

  /// Calls a function, and then takes the backward of its result if there is one.
  void call(FunctionRef<Tensors()> function) {
    default_generator().set_state(random_state);
    if (roll(7) == 0) change();
    inputs = next_inputs();
    results.clear();
    has_thrown = false;
    try {
      const GradMode mode(roll(40) != 0);
      results = function();
      held_grad = roll(4) == 0 ? net.last.weight.grad() : held_grad;
    } catch (const Error&) {
      has_thrown = true;
    }
    random_state = default_generator().get_state();
  }

  std::mt19937 dice;
  SmallNet net;
  std::unique_ptr<optim::Optimizer> optimizer;
  Generator generator;
  GeneratorState random_state;
  Tensor state = randn({4});
  Tensor held_grad;  ///< which a later call must not overwrite unless an eager one does
  double number = 0.5;
  int rows = 3;
  int alias = 0;
  bool is_transposed = false;
  bool x_requires_grad = false;

  Tensors inputs;
  Tensors results;
  bool has_thrown = false;
};

/// The gradients of the first result. Empty if a tensor that they need has been changed.
Tensors gradients_in(const World& world) {
  Tensors leaves = world.net.parameters();
  leaves.push_back(world.inputs[0]);
  std::erase_if(leaves, [](const Tensor& leaf) { return !leaf.requires_grad(); });
  try {
    return autograd::grad({world.results[0].square().sum()}, leaves, {.allow_unused = true});
  } catch (const AutogradError&) {
    return {};
  }
}

void check_worlds(const World& actual, const World& expected) {
  REQUIRE_EQ(actual.has_thrown, expected.has_thrown);
  REQUIRE(actual.random_state == expected.random_state);
  REQUIRE(actual.generator.get_state() == expected.generator.get_state());
  REQUIRE_EQ(actual.net.calls, expected.net.calls);
  check_twins(actual.net, expected.net);
  check_twins(actual.net.memory, expected.net.memory);
  check_twins(actual.held_grad, expected.held_grad);
  check_twins(actual.optimizer->state_dict(), expected.optimizer->state_dict());
  for (size_t i = 0; i < actual.inputs.size(); ++i) {
    check_twins(actual.inputs[i], expected.inputs[i]);
  }
  for (size_t i = 0; i < actual.results.size(); ++i)
    check_twins(actual.results[i], expected.results[i]);
  if (actual.has_thrown || !actual.results[0].requires_grad()) return;
  const Tensors grads = gradients_in(actual);
  const Tensors expected_grads = gradients_in(expected);
  REQUIRE_EQ(grads.size(), expected_grads.size());
  for (size_t i = 0; i < grads.size(); ++i) check_twins(grads[i], expected_grads[i]);
}

/// Returns how many calls were replayed.
int64_t try_script(uint32_t seed, int calls) {
  std::mt19937 dice(seed);
  const auto roll = [&](int sides) { return static_cast<int>(dice() % sides); };
  Script script(1 + roll(9));
  const int actions = seed % 5 == 0 ? all_actions : replayable_actions;
  for (Statement& statement : script) statement = {roll(actions), roll(50), roll(50), roll(50)};

  manual_seed(seed);
  World eager(seed);
  manual_seed(seed);
  World world(seed);
  const auto with_arguments = compile(run_script);
  const auto with_captures = compile(trust_captures(
      [&](const Tensor& x, const Tensor& other, double number, Generator& generator) {
        return run_script(script, world.net, *world.optimizer, {x, world.state, other}, number,
                          generator);
      }));
  // A captured module's own numbers are seen only once it is called.
  const bool captures = seed % 2 == 1 && std::ranges::count(script, 8, &Statement::action) > 0;

  for (int call = 0; call < calls; ++call) {
    CAPTURE(call);
    eager.call([&] {
      return run_script(script, eager.net, *eager.optimizer, eager.inputs, eager.number,
                        eager.generator);
    });
    world.call([&] {
      return captures
                 ? with_captures(world.inputs[0], world.inputs[2], world.number, world.generator)
                 : with_arguments(script, world.net, *world.optimizer, world.inputs, world.number,
                                  world.generator);
    });
    check_worlds(world, eager);
  }
  return with_arguments.report().replayed_calls + with_captures.report().replayed_calls;
}

// RETAPE_TEST_SCRIPTS asks for more.
TEST_CASE("random programs under random changes do what they do eagerly" *
          doctest::skip(is_on_other_device())) {
  const OnHost on_host;
  const char* asked = std::getenv("RETAPE_TEST_SCRIPTS");
  const int64_t scripts = asked ? std::stoll(asked) : 200;
  constexpr int calls = 40;
  int64_t replays = 0;
  for (uint32_t seed = 0; seed < scripts; ++seed) {
    CAPTURE(seed);
    replays += try_script(seed, calls);
  }
  CHECK_GT(replays, scripts * calls / 3);
}

}  // namespace
}  // namespace retape::testing
