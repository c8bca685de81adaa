#include "gradcheck/ladder.h"

#include <algorithm>

namespace retape::detail {

double Differences::change(int64_t y) const {
  const double fall = std::abs(difference(below[y], at[y]));
  const double rise = std::abs(difference(above[y], at[y]));
  return std::isnan(fall + rise) ? NAN : std::max(fall, rise);
}

double Ladder::step(int rung) const {
  const Precision& precision = probe_.precision;
  const double first = precision.eps.value_or(precision.first_step * probe_.size(input_, real_));
  return rung == 0 ? first : first * std::pow(precision.growth, rung);
}

int Ladder::rung_within(double length) const {
  const double doublings =
      std::log2(std::min(length, probe_.precision.largest)) - std::log2(step(0));
  return static_cast<int>(std::floor(doublings / std::log2(probe_.precision.growth) + 1e-9));
}

int Ladder::lowest_rung() const {
  const Precision& precision = probe_.precision;
  const double x = probe_.input(input_)[real_];
  const double lost = std::isfinite(x) ? 4 * precision.spacing_at(x) : 0;
  return rung_within(std::max({lost, precision.least_normal, step(0) / widest_ratio})) + 1;
}

const Differences& Ladder::at(int rung) {
  if (const auto known = rungs_.find(rung); known != rungs_.end()) return known->second;

  Reals reals = probe_.input(input_);
  const double x = reals[real_];
  // The slopes divide by the step that remains after rounding to the input's dtype, since that is
  // what the function sees. An error at the first step is the caller's to see.
  const auto move = [&](double by, Reals& values) {
    reals[real_] = rounded_to(probe_.test_case.point[input_].dtype(), x + by);
    values = rung == 0 ? probe_.values_with(input_, reals) : probe_.values_or_nan(input_, reals);
    return std::abs(std::isfinite(x) ? reals[real_] - x : by);
  };
  Differences differences{probe_.values()};
  differences.up = move(step(rung), differences.above);
  differences.down = move(-step(rung), differences.below);
  return rungs_.emplace(rung, std::move(differences)).first->second;
}

double Ladder::rounding_error(int rung, int64_t y, double noise) {
  const Differences& own = at(rung);
  const double value = std::max(std::abs(own.above[y]), std::abs(own.below[y]));
  return std::max(noise, probe_.precision.spacing_at(value)) / (own.up + own.down);
}

// Noise shrinks in proportion to the step, and truncation grows with its square. So the gap to the
// rung below overstates the one, and the gap to the rung above the other.
Estimate Ladder::estimate(int rung, int64_t y, double noise) {
  const double growth = probe_.precision.growth;
  const Differences& own = at(rung);
  const Differences& longer = probe_.precision.eps ? own : at(rung + 1);
  const double to_shorter = std::abs(own.central(y) - at(rung - 1).central(y));
  const double to_longer = std::abs(own.central(y) - longer.central(y));
  const double kink = &longer == &own ? 0 : std::abs(own.bend(y) - longer.bend(y) / growth);
  const double rounding = rounding_error(rung, y, noise);
  return {own.central(y), rounding + 2 * (to_shorter + to_longer) + kink,
          rounding + 2 * (to_shorter + to_longer / growth) / growth};
}

}  // namespace retape::detail
