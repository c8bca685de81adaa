#include "gradcheck/step_search.h"

#include <algorithm>

namespace retape::detail {
namespace {

class StepSearch {
 public:
  StepSearch(JacobianColumn& column, int64_t y, double analytical)
      : column_(column),
        ladder_(column.ladder),
        probe_(column.jacobian.probe),
        precision_(probe_.precision),
        y_(y),
        analytical_(analytical),
        noise_(column.jacobian.noise.in_output(y)),
        reach_(probe_.reach(column.input, column.real)),
        near_rung_(precision_.eps ? 0 : ladder_.rung_within(reach_ / 2)),
        last_rung_(precision_.eps || column.is_felt()
                       ? near_rung_
                       : ladder_.rung_within(probe_.farthest(column.input, column.real))) {}

  Judgement run() {
    if (is_flat(0)) {
      const bool is_slight = std::abs(analytical_) * reach_ <= 1024 * noise_;
      const bool is_all_noise = std::abs(probe_.values()[y_]) <= 4 * noise_;
      claims_zero_ = claims_zero_ || (is_slight && (is_all_noise || is_residue()));
      const bool cannot_show = std::abs(analytical_) * ladder_.step(last_rung_) <= noise_;
      if ((claims_zero_ || cannot_show) && column_.confirms_zero(y_)) {
        return {claims_zero_ ? Verdict::zero : Verdict::unjudged};
      }
    }
    if (is_within_rounding(0)) return grow();

    const int bottom = descend();
    // A kink that the shortest step no longer reaches is only close by.
    if (column_.has_kink(y_) && !(sharpness(bottom) < 0.4 * sharpness(0))) return at_kink();
    return climb(bottom);
  }

 private:
  double gap(double numerical) const { return std::abs(analytical_ - numerical); }
  bool is_flat(int rung) { return ladder_.at(rung).change(y_) <= 4 * noise_; }

  /// The gap between the slopes to the two sides, as a share of their sizes.
  double sharpness(int rung) {
    const Differences& own = ladder_.at(rung);
    return std::abs(own.bend(y_)) / (std::abs(own.left(y_)) + std::abs(own.right(y_)));
  }

  bool is_residue() {
    return column_.jacobian.noise.is_residue(column_.input, column_.real, y_, analytical_);
  }

  /// Backward rounds too, and where its terms cancel that can be most of its result.
  double error_of_backward() {
    return 8 * column_.jacobian.noise.in_derivative(column_.input, column_.real, y_);
  }

  bool is_within_rounding(int rung) {
    const double numerical = ladder_.at(rung).central(y_);
    return std::isfinite(numerical) &&
           gap(numerical) <=
               precision_.tolerance(numerical) + 2 * ladder_.rounding_error(rung, y_, noise_);
  }

  /// The usual case, in which the step only has to grow until the difference clears rounding.
  Judgement grow() {
    for (int rung = 1; !claims_zero_ && rung <= last_rung_ && is_within_rounding(rung); ++rung) {
      if (column_.agrees_at(rung, y_, analytical_, noise_)) return {Verdict::agrees, {}, rung};
    }
    return climb(0);
  }

  /// The lowest rung at which the output still moves clear of its noise. Only from zero is there
  /// room for the long strides.
  int descend() {
    if (precision_.eps) return 0;
    const double clear = noise_ / precision_.usual_rtol;
    int bottom = 0;
    for (const int stride : {8, 1}) {
      const int lowest = std::max(ladder_.lowest_rung(), stride == 1 ? bottom - 8 : INT32_MIN);
      for (int rung = bottom - stride; rung > lowest; rung -= stride) {
        if (!(ladder_.at(rung).change(y_) <= clear)) {
          bottom = rung;
        } else if (!is_flat(rung) || std::abs(analytical_) * ladder_.step(rung) <= clear) {
          break;
        }
      }
    }
    return bottom;
  }

  Judgement at_kink() {
    const Differences& first = ladder_.at(0);
    const auto [low, high] = std::minmax({0.0, first.left(y_), first.right(y_)});
    const double nearest = std::clamp(analytical_, low, high);
    const double slack = precision_.resolution(std::max(-low, high));
    return {gap(nearest) <= slack ? Verdict::kink : Verdict::wrong, {first.central(y_)}};
  }

  /// Rounding inside the function can hold an output still over steps that its own digits would
  /// show, as in 1 - tanh(x). It then starts to move in stairs that are tiny beside its whole
  /// range.
  double hidden_rounding() {
    if (precision_.eps) return precision_.spacing_at(largest_magnitude(probe_.values()));
    double least = INFINITY;
    double most = column_.jacobian.noise.range_of(y_);
    for (int rung = 0; rung <= ladder_.rung_within(8 * reach_); ++rung) {
      const Differences& differences = ladder_.at(rung);
      for (const double value : {differences.below[y_], differences.above[y_]}) {
        const double change = std::abs(value - differences.at[y_]);
        if (change == 0 || !std::isfinite(change)) continue;
        least = std::min(least, change);
        most = std::max(most, change);
      }
    }
    return std::max(least <= 0x1p-12 * most ? least : 0, precision_.rounding * most);
  }

  /// Whether rounding could have hidden this slope over a step that left the output still.
  bool could_hide(double slope, double step) {
    const double change = std::abs(slope) * step;
    return change <= 8 * noise_ || (!claims_zero_ && change <= 8 * hidden_rounding());
  }

  /// Collects estimates from the bottom up, until longer steps are of no more use.
  Judgement climb(int bottom) {
    double last_error = INFINITY;
    const int top = precision_.eps ? 0 : std::max(last_rung_ - 1, 0);
    for (int rung = bottom; rung <= top; ++rung) {
      if (is_flat(rung)) {
        if (found_.empty()) flat_step_ = ladder_.step(rung);
        if (rung >= near_rung_ && !claims_zero_ && !could_hide(analytical_, flat_step_)) break;
        continue;
      }
      const Estimate estimate = ladder_.estimate(rung, y_, noise_);
      if (!std::isfinite(estimate.error)) {
        if (rung > 0) break;
        continue;
      }
      if (!could_hide(estimate.value, flat_step_)) break;
      if (gap(estimate.value) <= precision_.tolerance(estimate.value) &&
          estimate.likely_error <= precision_.resolution(estimate.value)) {
        return {Verdict::agrees};
      }
      // Far from the point, only a steady slope says anything about the point.
      if (rung <= near_rung_ || is_sharp(estimate)) keep({Verdict::wrong, estimate, rung});

      const bool has_settled =
          (best_ && best_->numerical.error <= precision_.tolerance(best_->numerical.value)) ||
          (estimate.error > 0.9 * last_error &&
           estimate.error > 16 * ladder_.rounding_error(rung, y_, noise_));
      // Rounding inside the function may still hide a part of the slope from the short steps.
      if (has_settled && rung >= 0 && ladder_.step(rung) >= reach_ / 256) break;
      if (has_settled) rung = std::max(rung, -1);
      last_error = estimate.error;
    }
    return conclude();
  }

  bool is_sharp(const Estimate& estimate) const {
    return estimate.error <= precision_.resolution(estimate.value);
  }

  static bool are_compatible(const Estimate& a, const Estimate& b) {
    return std::abs(a.value - b.value) <= a.error + b.error;
  }

  /// A derivative is a limit, so a longer step may refine what a shorter one shows but not overrule
  /// it.
  void keep(const Judgement& judgement) {
    const Estimate& estimate = judgement.numerical;
    found_.push_back(estimate);
    if (!best_ ||
        (estimate.error < best_->numerical.error && are_compatible(estimate, best_->numerical))) {
      best_ = judgement;
    }
  }

  Judgement conclude() {
    if (!claims_zero_ && !could_hide(analytical_, std::min(flat_step_, reach_ / 2))) {
      if (std::abs(analytical_) <= precision_.tolerance(0)) return {Verdict::agrees};
      if (std::abs(analytical_) > error_of_backward()) return {Verdict::wrong};
      return {ladder_.at(0).change(y_) == 0 ? Verdict::zero : Verdict::unjudged};
    }
    if (!best_) {
      const bool is_zero = claims_zero_ && flat_step_ > 0 && !precision_.eps;
      return {is_zero ? Verdict::zero : Verdict::unjudged};
    }
    return {verdict_by(best_->numerical), best_->numerical, best_->rung};
  }

  Verdict verdict_by(const Estimate& best) {
    const double excess = gap(best.value) - precision_.tolerance(best.value);
    if (excess > best.error) {
      const auto disputes = [&](const Estimate& other) {
        return other.admits(analytical_) && !other.admits(best.value) && !other.admits(0);
      };
      const bool is_certain =
          std::ranges::none_of(found_, disputes) && excess > best.error + error_of_backward();
      return is_certain ? Verdict::wrong : Verdict::unjudged;
    }
    if (excess > 0 && precision_.atol && is_to_be_taken_as_given(best, excess)) {
      return Verdict::wrong;
    }
    if (is_sharp(best)) return Verdict::agrees;
    if (column_.has_kink(y_)) return at_kink().verdict;
    const bool is_zero =
        best.admits(0) && is_tight_around_zero(best) && (claims_zero_ || is_residue());
    return is_zero ? Verdict::zero : Verdict::unjudged;
  }

  /// A zero has no size of its own to measure an error by. The error must be slight beside the
  /// slopes further out, or no more than the output's noise would cause even there.
  bool is_tight_around_zero(const Estimate& best) {
    if (precision_.eps) return best.error <= precision_.usual_rtol;
    if (best.error * reach_ <= 1024 * noise_) return true;
    for (int rung = 0; rung <= near_rung_; ++rung) {
      const double slope = ladder_.at(rung).change(y_) / ladder_.step(rung);
      if (rung >= best_->rung && best.error <= precision_.usual_rtol * slope) return true;
    }
    return false;
  }

  /// A given atol takes the place of the measured error, unless noise or a kink spoils the
  /// difference.
  bool is_to_be_taken_as_given(const Estimate& best, double excess) {
    if (best.error <= precision_.usual_rtol * std::abs(best.value)) return true;
    if (!precision_.eps) return false;
    const double kink = ladder_.at(0).bend(y_) - precision_.growth * ladder_.at(-1).bend(y_);
    return excess > 2 * ladder_.rounding_error(0, y_, noise_) + std::abs(kink);
  }

  JacobianColumn& column_;
  Ladder& ladder_;
  const Probe& probe_;
  const Precision& precision_;
  int64_t y_;
  double analytical_;
  double noise_;
  double reach_;
  int near_rung_;  ///< the last whose step is short beside the element or its tensor
  int last_rung_;

  bool claims_zero_ = analytical_ == 0;
  double flat_step_ = 0;  ///< the longest that left the output still, before any moved it
  std::vector<Estimate> found_;
  std::optional<Judgement> best_;
};

}  // namespace

Judgement search_steps(JacobianColumn& column, int64_t y, double analytical) {
  return StepSearch(column, y, analytical).run();
}

}  // namespace retape::detail
