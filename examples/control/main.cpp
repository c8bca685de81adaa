// Learns a pendulum's constants from one second of its swing, by differentiating through a
// simulator, and then uses them to hold it at an angle from a loop that runs at 1 kHz.
//
// Both parts are thousands of ops on single numbers, which is where rt::compile gains most.

#include <retape/retape.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "common/flags.h"

namespace rt = retape;

namespace {

constexpr double dt = 1e-3;
constexpr int swing_steps = 1000;
constexpr double start_angle = 1;
constexpr double goal_angle = 2;

/// Stands for the hardware. Only its angle and speed can be measured.
struct Rig {
  void advance(double torque) {
    speed += dt * (torque - 9.81 * std::sin(angle) - 0.4 * speed);
    angle += dt * speed;
  }

  double angle = start_angle;
  double speed = 0;
};

rt::Tensor measure_swing(double noise) {
  Rig rig;
  std::vector<float> angles;
  for (int step = 0; step < swing_steps; ++step) {
    rig.advance(0);
    angles.push_back(static_cast<float>(rig.angle));
  }
  return rt::tensor(angles) + noise * rt::randn({swing_steps});
}

/// Our model of the rig, with first guesses at its constants.
struct Pendulum : rt::nn::Model<Pendulum> {
  rt::Tensor gravity = rt::tensor(5.0F).requires_grad_();
  rt::Tensor friction = rt::tensor(0.0F).requires_grad_();

  void members(rt::nn::Visitor& v) override {
    v("gravity", gravity);
    v("friction", friction);
  }

  /// The torque that slows it.
  rt::Tensor drag(const rt::Tensor& angle, const rt::Tensor& speed) const {
    return gravity * angle.sin() + friction * speed;
  }

  /// The angle after each step of a free swing.
  rt::Tensor swing() const {
    rt::Tensor angle = rt::full({}, start_angle);
    rt::Tensor speed = rt::zeros({});
    std::vector<rt::Tensor> angles;
    for (int step = 0; step < swing_steps; ++step) {
      speed = speed - dt * drag(angle, speed);
      angle = angle + dt * speed;
      angles.push_back(angle);
    }
    return rt::stack(angles);
  }
};

using Clock = std::chrono::steady_clock;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

void fit(Pendulum& pendulum, const rt::Tensor& measured, int64_t steps) {
  // The function captures nothing. All that it uses is an argument, and so is watched for changes.
  const auto train_step =
      rt::compile([](Pendulum& model, rt::optim::Adam& adam, const rt::Tensor& angles) {
        adam.zero_grad();
        rt::mse_loss(model.swing(), angles).backward();
        adam.step();
      });

  rt::optim::Adam adam(pendulum.parameters(), {.lr = 0.3});
  rt::optim::CosineAnnealingLR schedule(adam, steps);
  const Clock::time_point start = Clock::now();
  for (int64_t step = 0; step < steps; ++step) {
    train_step(pendulum, adam, measured);
    schedule.step();  // a new rate needs no new recording
  }
  fmt::print("fitted gravity {:.3f} and friction {:.3f} in {} steps of {:.0f} us, {} replayed\n",
             pendulum.gravity.item<double>(), pendulum.friction.item<double>(), steps,
             microseconds_since(start) / static_cast<double>(steps),
             train_step.report().replayed_calls);
}

void control(const Pendulum& pendulum, int64_t ticks) {
  // The policy cancels the drag that the model expects, and pulls towards the goal like a spring.
  // It writes into the caller's tensor and is never recorded again, so a replay does not allocate.
  const auto policy = rt::compile(
      [](const Pendulum& model, const rt::Tensor& state, const rt::Tensor& torque) {
        torque.copy_(model.drag(state[0], state[1]) + 100 * (goal_angle - state[0]) -
                     20 * state[1]);
      },
      {.fullgraph = true, .check_every = 0});

  const rt::NoGrad off;
  const rt::Tensor state = rt::zeros({2});
  const rt::Tensor torque = rt::zeros({});
  float* sensors = state.data_ptr<float>();
  const float* motor = torque.data_ptr<float>();
  // The first calls record, and take longer, so they are made before the loop starts.
  for (int call = 0; call < 10; ++call) policy(pendulum, state, torque);

  Rig rig;
  std::vector<double> latencies(ticks);
  Clock::time_point next_tick = Clock::now();
  for (double& latency : latencies) {
    std::this_thread::sleep_until(next_tick += std::chrono::milliseconds(1));
    const Clock::time_point start = Clock::now();
    sensors[0] = static_cast<float>(rig.angle);
    sensors[1] = static_cast<float>(rig.speed);
    policy(pendulum, state, torque);
    latency = microseconds_since(start);
    rig.advance(*motor);
  }

  std::ranges::sort(latencies);
  const auto percentile = [&](int64_t percent) { return latencies[(ticks - 1) * percent / 100]; };
  fmt::print("after {} ticks the angle is {:.3f}, and the goal is {}\n", ticks, rig.angle,
             goal_angle);
  fmt::print("the policy's latency in us: 50% {:.2f}, 90% {:.2f}, 99% {:.2f}, worst {:.2f}\n",
             percentile(50), percentile(90), percentile(99), percentile(100));
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 1000;
  int64_t ticks = 2000;
  double noise = 0.01;
  uint64_t seed = 0;
  example::Flags flags("control", "Fits a simulator of a pendulum, and controls it at 1 kHz.");
  flags.add("--steps N", steps, "training steps, each through 1,000 steps of the simulator");
  flags.add("--ticks N", ticks, "milliseconds of control", 1, 10'000'000);
  flags.add("--noise X", noise, "the deviation of the measured angles");
  flags.add("--seed N", seed, "decides the noise");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    Pendulum pendulum;
    fit(pendulum, measure_swing(noise), steps);
    control(pendulum, ticks);
  });
}
