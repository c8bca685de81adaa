#pragma once

#include <array>
#include <cstdint>

namespace example {

/// A pole hinged on a cart, as in Barto, Sutton and Anderson (1983). Each step pushes the cart left
/// or right and earns 1, until the pole tips, the cart leaves the track or time is up.
class CartPole {
 public:
  static constexpr int64_t state_size = 4;
  static constexpr int64_t action_count = 2;
  static constexpr int64_t time_limit = 500;

  /// The cart's position and velocity, then the pole's angle and angular velocity.
  using State = std::array<float, state_size>;

  /// Starts near rest, at a state drawn from retape's default generator.
  CartPole();

  /// Action 0 pushes left and 1 right, for a fiftieth of a second.
  void step(int64_t action);

  const State& state() const { return state_; }
  int64_t steps() const { return steps_; }
  bool has_fallen() const;
  bool is_over() const { return has_fallen() || steps_ >= time_limit; }

 private:
  State state_ = {};
  int64_t steps_ = 0;
};

}  // namespace example
