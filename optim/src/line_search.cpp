#include "line_search.h"

#include <algorithm>
#include <cmath>

// The constants and safeguards have PyTorch's values, so that both take the same steps.

namespace retape::detail {
namespace {

constexpr double sufficient_decrease = 1e-4;
constexpr double flat_enough = 0.9;
constexpr double margin = 0.1;

/// The minimum of the cubic through two trials, kept between `least` and `most`.
double cubic_minimum(const TrialPoint& a, const TrialPoint& b, double least, double most) {
  const TrialPoint& left = a.distance <= b.distance ? a : b;
  const TrialPoint& right = a.distance <= b.distance ? b : a;
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.distance - b.distance);
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double share = (right.slope + root - bend) / (right.slope - left.slope + 2 * root);
  const double minimum = right.distance - (right.distance - left.distance) * share;
  return std::isnan(minimum) ? (least + most) / 2 : std::min(std::max(minimum, least), most);
}

struct Search {
  /// A loss that is NaN counts as too high, so that the search backs away from it.
  bool is_too_high(const TrialPoint& trial) const {
    return !(trial.loss <= origin.loss + sufficient_decrease * trial.distance * origin.slope);
  }
  bool is_flat(const TrialPoint& trial) const {
    return std::abs(trial.slope) <= -flat_enough * origin.slope;
  }

  TrialPoint narrow(TrialPoint best, TrialPoint other) {
    if (other.loss < best.loss) std::swap(best, other);
    bool was_near_an_end = false;
    for (; retries > 0; --retries) {
      const double least = std::min(best.distance, other.distance);
      const double most = std::max(best.distance, other.distance);
      if (most - least < resolution) break;

      // A guess may lie near an end once, but twice running would make too little progress.
      double distance = cubic_minimum(best, other, least, most);
      const double gap = margin * (most - least);
      const bool is_near_an_end = std::min(most - distance, distance - least) < gap;
      const bool moves =
          is_near_an_end && (was_near_an_end || distance >= most || distance <= least);
      if (moves) distance = most - distance < distance - least ? most - gap : least + gap;
      was_near_an_end = is_near_an_end && !moves;

      TrialPoint trial = evaluate_at(distance);
      if (is_too_high(trial) || trial.loss >= best.loss) {
        other = std::move(trial);
        if (other.loss < best.loss) std::swap(best, other);
        continue;
      }
      if (is_flat(trial)) return trial;
      if (trial.slope * (other.distance - best.distance) >= 0) other = best;
      best = std::move(trial);
    }
    return best;
  }

  TrialPoint widen(double distance) {
    TrialPoint before = origin;
    TrialPoint trial = evaluate_at(distance);
    for (int tries = 0; retries > 0; ++tries, --retries) {
      if (is_too_high(trial) || (tries > 1 && trial.loss >= before.loss)) {
        return narrow(before, trial);
      }
      if (is_flat(trial)) return trial;
      if (trial.slope >= 0) return narrow(before, trial);
      const double least = trial.distance + 0.01 * (trial.distance - before.distance);
      distance = cubic_minimum(before, trial, least, 10 * trial.distance);
      before = std::exchange(trial, evaluate_at(distance));
    }
    return trial.loss < origin.loss ? trial : origin;
  }

  FunctionRef<TrialPoint(double)> evaluate_at;
  const TrialPoint& origin;
  int64_t retries;
  double resolution;
};

}  // namespace

TrialPoint strong_wolfe(FunctionRef<TrialPoint(double)> evaluate_at, const TrialPoint& origin,
                        double first_distance, int64_t retries, double resolution) {
  return Search{evaluate_at, origin, retries, resolution}.widen(first_distance);
}

}  // namespace retape::detail
