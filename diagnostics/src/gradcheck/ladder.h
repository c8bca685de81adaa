#pragma once

#include <cstdint>
#include <map>

#include "gradcheck/probe.h"

namespace retape::detail {

/// All the outputs at one step to each side of the point. They are NaN outside the function's
/// domain.
struct Differences {
  double left(int64_t y) const { return difference(at[y], below[y]) / down; }
  double right(int64_t y) const { return difference(above[y], at[y]) / up; }
  double central(int64_t y) const { return difference(above[y], below[y]) / (up + down); }

  /// It is in proportion to the step in a smooth bend, and the same for every step at a kink.
  double bend(int64_t y) const { return right(y) - left(y); }

  /// The further that the output moves to either side.
  double change(int64_t y) const;

  const Reals& at;
  Reals below = {};
  Reals above = {};
  double down = 0;
  double up = 0;
};

/// A central difference, with errors measured from those at the steps next to it.
struct Estimate {
  bool admits(double derivative) const { return std::abs(derivative - value) <= error; }

  double value = 0;
  double error = 0;         ///< a generous bound, which covers a kink within the step too
  double likely_error = 0;  ///< what extrapolation expects
};

/// The differences by one real number of an input, at steps that grow by a constant factor from
/// rung to rung. Rung 0 has the first step. Each is computed when it is first asked for.
class Ladder {
 public:
  Ladder(const Probe& probe, size_t input, int64_t real)
      : probe_(probe), input_(input), real_(real) {}

  const Differences& at(int rung);
  double step(int rung) const;

  /// The last rung whose step is no longer than `length`.
  int rung_within(double length) const;

  /// The first rung whose step is not lost in the rounding of the element.
  int lowest_rung() const;

  /// The error of a central difference if the output has this much `noise`, or its own rounding.
  double rounding_error(int rung, int64_t y, double noise);

  Estimate estimate(int rung, int64_t y, double noise);

 private:
  const Probe& probe_;
  size_t input_;
  int64_t real_;
  std::map<int, Differences> rungs_;
};

}  // namespace retape::detail
