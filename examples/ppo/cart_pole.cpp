#include "cart_pole.h"

#include <retape/distributions/uniform.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace example {
namespace {

// In metres, kilograms, seconds and radians.
constexpr float gravity = 9.8F;
constexpr float pole_mass = 0.1F;
constexpr float total_mass = 1 + pole_mass;
constexpr float half_length = 0.5F;
constexpr float push = 10;
constexpr float time_step = 0.02F;
constexpr float track_end = 2.4F;
constexpr float largest_angle = 12 * std::numbers::pi_v<float> / 180;

}  // namespace

CartPole::CartPole() {
  const retape::distributions::Uniform near_rest(-0.05, 0.05);
  std::ranges::copy(near_rest.sample({state_size}).to_vector<float>(), state_.begin());
}

void CartPole::step(int64_t action) {
  auto& [position, velocity, angle, spin] = state_;
  const float sine = std::sin(angle);
  const float cosine = std::cos(angle);
  const float force = (action == 1 ? push : -push) + pole_mass * half_length * spin * spin * sine;
  const float angular_acceleration =
      (gravity * sine - cosine * force / total_mass) /
      (half_length * (4.0F / 3 - pole_mass * cosine * cosine / total_mass));
  const float acceleration =
      (force - pole_mass * half_length * angular_acceleration * cosine) / total_mass;

  position += time_step * velocity;
  velocity += time_step * acceleration;
  angle += time_step * spin;
  spin += time_step * angular_acceleration;
  ++steps_;
}

bool CartPole::has_fallen() const {
  const auto& [position, velocity, angle, spin] = state_;
  return std::abs(position) > track_end || std::abs(angle) > largest_angle;
}

}  // namespace example
