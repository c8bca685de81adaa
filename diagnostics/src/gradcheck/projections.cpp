// The fast mode. A random projection only detects that something disagrees. Bisection then finds a
// single derivative, which is judged by the same rules as in the full mode.

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "gradcheck/comparison.h"

namespace retape::detail {
namespace {

constexpr int64_t max_localised = 3;
constexpr int64_t small_input = 256;

/// Elements whose sizes are more than this many doublings apart get projections of their own, since
/// the larger would drown the smaller.
constexpr int doublings_in_a_band = 16;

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

/// The Euclidean norm of the finite products.
double length_of_products(const Reals& a, const Reals& b) {
  Reals products(a.size());
  std::ranges::transform(a, b, products.begin(), std::multiplies());
  const double largest = largest_magnitude(products);
  double squares = 0;
  for (const double product : products) {
    if (product != 0 && std::isfinite(product))
      squares += (product / largest) * (product / largest);
  }
  return largest * std::sqrt(squares);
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
        jacobian_(probe),
        weights_(jacobian_.noise.balanced_weights(generator_)),
        gradients_(probe.gradients(weights_)),
        findings_(probe) {
    Reals noise(weights_.size());
    for (int64_t y = 0; y < std::ssize(noise); ++y) noise[y] = jacobian_.noise.in_output(y);
    noise_ = length_of_products(noise, weights_);
  }

  Findings run() {
    if (std::ranges::count(weights_, 0.0) == probe_.value_count()) return findings_;
    for (const size_t i : probe_.inputs()) {
      if (const Counts total = findings_.total(); total.failed + total.kinks >= max_localised)
        break;
      for (auto& [band, direction] : directions_in(i)) check(i, direction);
    }
    return findings_;
  }

 private:
  struct Screening {
    bool passes;
    bool is_clear;  ///< of rounding
    int rung;
  };

  /// One derivative, judged as in the full mode.
  struct Single {
    int64_t real;
    int64_t output;
    double analytical;
    Judgement judgement;
  };

  /// For each band of sizes, a first step of random length in each of its elements. Zeros, whose
  /// size is a guess, have a band to themselves.
  std::map<int, Reals> directions_in(size_t i) {
    const Precision& precision = probe_.precision;
    const Reals& reals = probe_.input(i);
    const Reals shares = random_weights(std::ssize(reals), generator_);
    const int top = std::ilogb(std::max(largest_magnitude(reals), precision.least_normal));
    std::map<int, Reals> directions;
    for (int64_t x = 0; x < std::ssize(reals); ++x) {
      const double size = probe_.size(i, x);
      const int band = reals[x] == 0 ? -1 : (top - std::ilogb(size)) / doublings_in_a_band;
      Reals& direction =
          directions.try_emplace(precision.eps ? 0 : band, reals.size()).first->second;
      direction[x] = shares[x] * precision.eps.value_or(precision.first_step * size);
    }
    return directions;
  }

  double numerical(size_t i, const Reals& direction, int rung) const {
    const double step = std::pow(probe_.precision.growth, rung);
    double slope = NAN;
    const auto run = [&] {
      slope = weighted_sum(probe_.slopes_along(i, direction, step), weights_);
    };
    // An error at the first step is the caller's to see.
    rung > 0 ? static_cast<void>(completes(run)) : run();
    return slope;
  }

  /// A gradient that is off by a factor shows only in proportion to the projection. So signs are
  /// changed until the terms, whose length is `signal`, no longer cancel.
  double project(size_t i, Reals& direction, double signal) const {
    double sum = weighted_sum(gradients_[i], direction);
    for (size_t x = 0; x < direction.size() && std::abs(sum) < signal; ++x) {
      const double term = direction[x] * gradients_[i][x];
      if (!(term * sum < 0)) continue;
      direction[x] = -direction[x];
      sum -= 2 * term;
    }
    return weighted_sum(gradients_[i], direction);
  }

  /// One element that is hard to measure can spoil a projection and so cover for the others. In a
  /// small input it is cheap to leave it out and look again.
  void check(size_t i, Reals& direction) {
    int rung = 0;
    const int attempts = std::ssize(direction) <= small_input ? 4 : 2;
    for (int attempt = 1;; ++attempt) {
      const Screening screening = screen(i, direction, rung);
      if (screening.passes) {
        ++findings_.by_input[i].agreed;
        return;
      }
      const bool is_last = attempt == attempts;
      Single single =
          screening.is_clear ? localise(i, direction, screening.rung) : strongest(i, direction);
      const Verdict verdict = single.judgement.verdict;
      // A projection that is lost in rounding needs the step that its largest term needed.
      if (!screening.is_clear && rung == 0 && single.judgement.rung > 0 &&
          verdict == Verdict::agrees && !is_last) {
        rung = single.judgement.rung + 1;
        continue;
      }
      if (screening.is_clear && verdict != Verdict::wrong && verdict != Verdict::kink) {
        if (verdict == Verdict::unjudged) add(i, single);
        const double step = std::exchange(direction[single.real], 0);
        if (!is_last && attempts > 2 && largest_magnitude(direction) > 0) continue;
        direction[single.real] = step;
        // Otherwise the mismatch was noise, which says nothing about the rest.
        if (verdict != Verdict::agrees) single = strongest(i, direction);
      }
      return add(i, single);
    }
  }

  void add(size_t i, const Single& single) {
    findings_.add(i, single.real, single.output, single.analytical, single.judgement);
  }

  Screening screen(size_t i, Reals& direction, int first_rung) const {
    const Precision& precision = probe_.precision;
    const double signal = length_of_products(gradients_[i], direction);
    const double analytical = project(i, direction, signal);
    // A sum of n terms of random sign is about sqrt(n) times one term, so this is the tolerance for
    // a single typical term.
    const auto terms = static_cast<double>(direction.size() * weights_.size());
    const double for_one_term = precision.rtol * signal / std::sqrt(terms);
    // In high precision this bound is tighter, and also catches an error in a small term among
    // large ones.
    const double truncation = std::sqrt(precision.rounding) * signal;

    // In a large model a step always takes some units across a kink, and a shorter step takes
    // fewer.
    int best_rung = first_rung;
    double least_gap = INFINITY;
    for (int rung = first_rung; rung >= first_rung - (precision.eps ? 0 : 3); --rung) {
      const double step = std::pow(precision.growth, rung);
      const bool is_clear = signal > 0 && noise_ / step <= precision.usual_rtol * signal;
      if (!is_clear && rung < first_rung) break;
      const double rounding = 16 * noise_ / step;
      const double gap = std::abs(analytical - numerical(i, direction, rung));
      if (!is_clear && gap <= rounding) return {false, false, rung};
      // Only a clear gain is worth the rounding error of a shorter step.
      if (!(gap < least_gap / 4)) continue;
      if (is_clear && gap <= std::min(for_one_term, truncation + rounding))
        return {true, true, rung};
      least_gap = gap;
      best_rung = rung;
    }
    return {false, true, best_rung};
  }

  Single judged(JacobianColumn& column, int64_t y) const {
    const double analytical = probe_.derivative(column.input, column.real, y);
    return {column.real, y, analytical, column.judge(y, analytical)};
  }

  /// The derivative that most of the mismatch comes from.
  Single localise(size_t i, const Reals& direction, int rung) {
    const int64_t x = bisect(std::ssize(direction), [&](int64_t begin, int64_t end) {
      const Reals part = restricted(direction, begin, end);
      return weighted_sum(gradients_[i], part) - numerical(i, part, rung);
    });
    JacobianColumn column(jacobian_, i, x);
    const Differences& differences = column.ladder.at(std::max(rung, 0));
    Reals slopes(weights_.size());
    for (int64_t y = 0; y < std::ssize(slopes); ++y) slopes[y] = differences.central(y);
    return judged(column, bisect(probe_.value_count(), [&](int64_t begin, int64_t end) {
                    const Reals part = restricted(weights_, begin, end);
                    return probe_.gradients(part)[i][x] - weighted_sum(slopes, part);
                  }));
  }

  /// The projection's largest term.
  Single strongest(size_t i, const Reals& direction) {
    const auto strength = [&](int64_t x) {
      return std::pair(std::abs(gradients_[i][x] * direction[x]), std::abs(direction[x]));
    };
    int64_t x = 0;
    for (int64_t other = 1; other < std::ssize(direction); ++other) {
      if (strength(other) > strength(x)) x = other;
    }
    JacobianColumn column(jacobian_, i, x);
    if (gradients_[i][x] == 0) return judged_as_zeros(column);
    return judged(column, bisect(probe_.value_count(), [&](int64_t begin, int64_t end) {
                    return probe_.gradients(restricted(weights_, begin, end))[i][x];
                  }));
  }

  /// For a column in which backward gives only zeros.
  Single judged_as_zeros(JacobianColumn& column) const {
    Single all{column.real, 0, 0, {Verdict::unjudged}};
    for (int64_t y = 0; y < probe_.value_count(); ++y) {
      const Judgement judgement = column.judge(y, 0);
      if (judgement.verdict != Verdict::unjudged) all = {column.real, y, 0, judgement};
      if (judgement.verdict == Verdict::wrong || judgement.verdict == Verdict::kink) break;
    }
    return all;
  }

  const Probe& probe_;
  Jacobian jacobian_;
  Generator generator_{1};
  Reals weights_;
  std::vector<Reals> gradients_;
  Findings findings_;
  double noise_ = 0;  ///< of the weighted sum of the outputs
};

}  // namespace

Findings compare_projections(const Probe& probe) { return Projections(probe).run(); }

}  // namespace retape::detail
