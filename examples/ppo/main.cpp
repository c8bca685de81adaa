// Learns to balance a pole by proximal policy optimisation (Schulman et al., 2017), and is then
// tested on episodes of its own.

#include <retape/distributions.h>
#include <retape/retape.h>

#include "cart_pole.h"
#include "common/flags.h"
#include "common/outputs.h"

namespace rt = retape;
namespace nn = retape::nn;
using example::CartPole;
using rt::distributions::Categorical;

namespace {

constexpr int64_t cart_count = 16;
constexpr int64_t horizon = 128;  // each cart's steps in a round
constexpr int64_t passes = 8;     // over a round's steps
constexpr int64_t batch_size = 256;
constexpr int64_t test_episodes = 100;
constexpr double discount = 0.99;
constexpr double trace_decay = 0.95;  // the lambda of generalised advantage estimation
constexpr double clip = 0.2;
constexpr double entropy_bonus = 0.001;

struct Settings {
  int64_t rounds = 50;
  double target = 475;
  uint64_t seed = 0;
  std::string curves;
};

nn::Sequential mlp(int64_t outputs) {
  return nn::Sequential(nn::Linear(CartPole::state_size, 64), rt::tanh, nn::Linear(64, 64),
                        rt::tanh, nn::Linear(64, outputs));
}

struct Agent : nn::Model<Agent> {
  nn::Sequential actor = mlp(CartPole::action_count);
  nn::Sequential critic = mlp(1);

  void members(nn::Visitor& v) override {
    v("actor", actor);
    v("critic", critic);
  }

  Categorical policy(const rt::Tensor& states) const {
    return Categorical({.logits = actor(states)});
  }
  /// The discounted return to come, as a fraction of the most that there can be.
  rt::Tensor value(const rt::Tensor& states) const { return critic(states).squeeze(-1); }
};

/// One row for each step of each cart.
struct Experience {
  rt::Tensor states;
  rt::Tensor actions;
  rt::Tensor log_probs;
  rt::Tensor advantages;
  rt::Tensor returns;

  Experience operator[](const rt::Tensor& rows) const {
    return {states[rows], actions[rows], log_probs[rows], advantages[rows], returns[rows]};
  }
};

rt::Tensor states_of(const std::vector<CartPole>& carts) {
  std::vector<float> numbers;
  for (const CartPole& cart : carts) {
    numbers.insert(numbers.end(), cart.state().begin(), cart.state().end());
  }
  return rt::tensor(std::move(numbers), {std::ssize(carts), CartPole::state_size});
}

/// Runs the carts for one round, and logs the return of each episode that ends.
Experience play(const Agent& agent, std::vector<CartPole>& carts, std::vector<double>& returns) {
  const rt::NoGrad off;
  std::vector<rt::Tensor> states, actions, next_states;
  std::vector<float> standing, going_on;
  for (int64_t step = 0; step < horizon; ++step) {
    states.push_back(states_of(carts));
    actions.push_back(agent.policy(states.back()).sample());
    const std::vector<int64_t> pushes = actions.back().to_vector<int64_t>();
    for (size_t i = 0; i < carts.size(); ++i) carts[i].step(pushes[i]);
    next_states.push_back(states_of(carts));
    for (CartPole& cart : carts) {
      standing.push_back(!cart.has_fallen());
      going_on.push_back(!cart.is_over());
      if (!cart.is_over()) continue;
      returns.push_back(cart.steps());
      cart = CartPole();
    }
  }

  Experience all = {rt::cat(states), rt::cat(actions), {}, {}, {}};
  all.log_probs = agent.policy(all.states).log_prob(all.actions);
  const rt::Tensor values = agent.value(all.states);
  // An episode that the time limit cuts off is bootstrapped from the value of its last state,
  // because the state does not tell the time.
  const rt::Tensor future = agent.value(rt::cat(next_states)) * rt::tensor(standing);
  all.advantages = (1 - discount) + discount * future - values;
  const rt::Tensor by_step = all.advantages.view({horizon, cart_count});
  const rt::Tensor carried = discount * trace_decay * rt::tensor(going_on, by_step.shape());
  for (int64_t step = horizon - 2; step >= 0; --step) {
    by_step[step].add_(carried[step] * by_step[step + 1]);
  }
  all.returns = all.advantages + values;
  all.advantages = (all.advantages - all.advantages.mean()) / (all.advantages.std() + 1e-8);
  return all;
}

rt::Tensor loss(const Agent& agent, const Experience& batch) {
  const Categorical policy = agent.policy(batch.states);
  const rt::Tensor ratio = (policy.log_prob(batch.actions) - batch.log_probs).exp();
  // The clipped objective gains nothing from moving far from the policy that gathered the
  // experience.
  const rt::Tensor gain =
      rt::minimum(ratio * batch.advantages, ratio.clamp(1 - clip, 1 + clip) * batch.advantages);
  return rt::mse_loss(agent.value(batch.states), batch.returns) -
         (gain + entropy_bonus * policy.entropy()).mean();
}

void train_step(Agent& agent, rt::optim::Adam& adam, const Experience& all,
                const rt::Tensor& rows) {
  adam.zero_grad();
  loss(agent, all[rows]).backward();
  nn::clip_grad_norm_(agent.parameters(), 0.5);
  adam.step();
}

/// The mean return of new episodes, with actions drawn from the policy as in training.
double test(const Agent& agent) {
  const rt::NoGrad off;
  std::vector<CartPole> carts(test_episodes);
  int64_t total = 0;
  for (int64_t step = 0; step < CartPole::time_limit; ++step) {
    const auto pushes = agent.policy(states_of(carts)).sample().to_vector<int64_t>();
    for (size_t i = 0; i < carts.size(); ++i) {
      if (carts[i].is_over()) continue;
      carts[i].step(pushes[i]);
      ++total;
    }
  }
  return static_cast<double>(total) / test_episodes;
}

void train(const Settings& settings) {
  example::check_can_create(settings.curves);
  rt::manual_seed(settings.seed);
  Agent agent;
  rt::optim::Adam adam(agent.parameters(), {.lr = 1e-3});
  rt::optim::LinearLR schedule(
      adam, {.start_factor = 1, .end_factor = 0, .total_iters = settings.rounds});
  std::vector<CartPole> carts(cart_count);
  rt::train::MetricsLog log;
  const auto step = rt::compile(train_step);

  int64_t episodes = 0;
  for (int64_t round = 1; round <= settings.rounds; ++round) {
    std::vector<double> returns;
    const Experience experience = play(agent, carts, returns);
    for (const double earned : returns) log.add("return", ++episodes, earned);
    for (int64_t pass = 0; pass < passes; ++pass) {
      for (const rt::Tensor& rows : rt::randperm(horizon * cart_count).split(batch_size)) {
        step(agent, adam, experience, rows);
      }
    }
    schedule.step();
    if (round % 10 == 0) {
      fmt::print("{} steps, {} episodes: the last 20 returned {:.1f} on average\n",
                 round * horizon * cart_count, episodes, log.recent_mean("return", 20));
    }
  }
  if (!settings.curves.empty()) log.save(settings.curves);

  const double average = test(agent);
  fmt::print("average return of {} new episodes: {:.1f} of {}\n", test_episodes, average,
             CartPole::time_limit);
  RETAPE_CHECK(average >= settings.target, Error, "that is below the target of {}",
               settings.target);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  example::Flags flags("ppo", "Learns to balance a pole on a cart.");
  flags.add("--rounds N", settings.rounds, "rounds of 2048 simulated steps");
  flags.add("--target X", settings.target, "the least average return that counts as solved");
  flags.add("--seed N", settings.seed, "decides the first weights and all other chance");
  flags.add("--curves FILE", settings.curves, "writes the returns as .csv or .svg");
  return flags.run(argc, argv, [&] { train(settings); });
}
