// The fast mode. A random projection only detects that something disagrees. Bisection then finds a
// single derivative, which is judged by the same rules as in the full mode.

#include <algorithm>

#include "gradcheck/comparison.h"

namespace retape::detail {
namespace {

constexpr int64_t max_localised = 3;

/// Zero outside the range.
Reals restricted(const Reals& reals, int64_t begin, int64_t end) {
  Reals part(reals.size());
  std::copy(reals.begin() + begin, reals.begin() + end, part.begin() + begin);
  return part;
}

/// Without the terms of zero weight, which may be infinite or NaN.
double weighted_sum(const Reals& values, const Reals& weights) {
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (weights[i] != 0) sum += values[i] * weights[i];
  }
  return sum;
}

/// The Euclidean norm of the finite elements.
double length(const Reals& reals) {
  double squares = 0;
  for (const double real : reals) squares += std::isfinite(real) ? real * real : 0;
  return std::sqrt(squares);
}

/// The position that most of a gap comes from, given the gap of any range.
int64_t bisect(int64_t count, FunctionRef<double(int64_t, int64_t)> gap_of) {
  int64_t begin = 0;
  int64_t end = count;
  double whole = count > 1 ? gap_of(begin, end) : 0;
  while (end - begin > 1) {
    const int64_t middle = begin + (end - begin) / 2;
    const double left = gap_of(begin, middle);
    const double right = std::isfinite(whole) ? whole - left : gap_of(middle, end);
    const bool goes_left = !std::isfinite(left) || std::abs(left) >= std::abs(right);
    (goes_left ? end : begin) = middle;
    whole = goes_left ? left : right;
  }
  return begin;
}

class Projections {
 public:
  explicit Projections(const Probe& probe)
      : probe_(probe),
        weights_(probe.output_weights(generator_)),
        gradients_(probe.gradients(weights_)) {}

  Findings run() {
    if (std::ranges::count(weights_, 0.0) == probe_.value_count()) return findings_;
    for (const size_t i : probe_.inputs()) {
      if (findings_.failed + findings_.kinks >= max_localised) break;
      screen(i);
    }
    return findings_;
  }

 private:
  double numerical(size_t i, const Reals& direction, double step) const {
    return weighted_sum(probe_.slopes_along(i, direction, step), weights_);
  }

  void screen(size_t i) {
    const Precision& precision = probe_.precision;
    const Reals direction = random_weights(std::ssize(probe_.input(i)), generator_);
    const double analytical = dot(gradients_[i], direction);
    // A sum of n terms of random sign is about sqrt(n) times one term, so this is the tolerance for
    // a single typical term.
    const auto terms = static_cast<double>(direction.size() * weights_.size());
    const double for_one_term = precision.tolerance(analytical / std::sqrt(terms));
    // In high precision this bound is tighter, and also catches an error in a small term among
    // large ones.
    const double truncation = std::sqrt(precision.rounding) * length(gradients_[i]);

    // In a large model a step always takes some units across a kink, and a shorter step takes
    // fewer.
    std::vector<double> factors = {1};
    factors.insert(factors.end(), precision.shorter.begin(), precision.shorter.end());
    double best_step = precision.step;
    double least_gap = INFINITY;
    for (const double factor : factors) {
      const double slope = numerical(i, direction, precision.step * factor);
      const double rounding = 16 * precision.rounding * output_length_ / (precision.step * factor);
      // The step may have been lost in rounding.
      if (slope == 0 && (factor != 1 || rounding > for_one_term)) break;
      const double tolerance = std::min(for_one_term, truncation + rounding);
      const double gap = std::abs(analytical - slope);
      // Only a clear gain is worth the rounding error of a shorter step.
      if (!(gap < least_gap / 4)) continue;
      if (gap <= tolerance) {
        ++findings_.compared;
        findings_.saw_slope = findings_.saw_slope || slope != 0;
        return;
      }
      least_gap = gap;
      best_step = precision.step * factor;
    }
    judge(i, bisect(std::ssize(direction), [&](int64_t begin, int64_t end) {
            const Reals part = restricted(direction, begin, end);
            return weighted_sum(gradients_[i], part) - numerical(i, part, best_step);
          }));
  }

  void judge(size_t i, int64_t x) {
    JacobianColumn column(probe_, i, x);
    const int64_t y = bisect(probe_.value_count(), [&](int64_t begin, int64_t end) {
      const Reals part = restricted(weights_, begin, end);
      return probe_.gradients(part)[i][x] - weighted_sum(column.slopes(), part);
    });
    findings_.add(probe_, column, i, x, y, probe_.derivative(i, x, y));
  }

  const Probe& probe_;
  Generator generator_{1};
  Reals weights_;
  std::vector<Reals> gradients_;
  double output_length_ = length(probe_.values());
  Findings findings_;
};

}  // namespace

Findings compare_projections(const Probe& probe) { return Projections(probe).run(); }

}  // namespace retape::detail
