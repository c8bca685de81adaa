#include "gradcheck/column.h"

#include <algorithm>

#include "gradcheck/step_search.h"

namespace retape::detail {

JacobianColumn::JacobianColumn(Jacobian& whole, size_t of_input, int64_t of_real)
    : jacobian(whole),
      input(of_input),
      real(of_real),
      ladder(whole.probe, input, real),
      precision_(whole.probe.precision) {
  const Differences& first = ladder.at(0);
  for (int64_t y = 0; y < std::ssize(first.at) && !is_felt_; ++y) {
    is_idle_ = is_idle_ && first.change(y) == 0;
    is_felt_ = first.change(y) * precision_.usual_rtol > precision_.spacing_at(first.at[y]);
  }
}

bool JacobianColumn::agrees_at(int rung, int64_t y, double analytical, double noise) {
  const double numerical = ladder.at(rung).central(y);
  const double tolerance = precision_.tolerance(numerical);
  const double resolution = precision_.resolution(numerical);
  return std::isfinite(numerical) && std::abs(analytical - numerical) <= tolerance &&
         resolution > 0 && ladder.rounding_error(rung, y, noise) <= resolution;
}

bool JacobianColumn::confirms_zero(int64_t y) {
  // A given step may not be exceeded. It also sets the units, in which rounding must hide little.
  if (precision_.eps) return is_felt_ || ladder.rounding_error(0, y, 0) <= precision_.usual_rtol;
  return jacobian.zeros.confirm(input, real, y, ladder.step(0), is_idle_);
}

// As the step shrinks, the gap between the two slopes shrinks with it in a smooth bend, stays at a
// kink, and grows steadily at a jump. Noise makes it grow too, but not steadily.
bool JacobianColumn::has_kink(int64_t y) {
  const Differences& first = ladder.at(0);
  const double steeper = std::max(std::abs(first.left(y)), std::abs(first.right(y)));
  const double beyond_tolerance = std::abs(first.bend(y)) - precision_.resolution(steeper);
  if (!(beyond_tolerance > 0)) return false;
  if (!(beyond_tolerance * ladder.step(0) > 8 * jacobian.noise.in_output(y))) return false;
  const auto ratio = [&](int rung) {
    return ladder.at(rung - 1).bend(y) / ladder.at(rung).bend(y);
  };
  const auto jumps = [&](int rung) { return std::abs(ratio(rung) / precision_.growth - 1) < 0.1; };
  return (ratio(0) > 0.4 && ratio(0) < 2.5) || (jumps(0) && jumps(-1));
}

bool JacobianColumn::has_any_kink() {
  if (!has_any_kink_) {
    bool found = false;
    for (int64_t y = 0; y < jacobian.probe.value_count() && !found; ++y) found = has_kink(y);
    has_any_kink_ = found;
  }
  return *has_any_kink_;
}

Judgement JacobianColumn::judge(int64_t y, double analytical) {
  const Differences& first = ladder.at(0);
  if (std::isinf(first.at[y])) return {Verdict::unjudged};
  if (std::isnan(first.at[y]) || !std::isfinite(analytical)) {
    return {Verdict::wrong, {first.central(y)}};
  }
  if (analytical == 0 && first.above[y] == first.below[y]) {
    if (first.above[y] != first.at[y] || confirms_zero(y)) return {Verdict::zero};
  }
  if (agrees_at(0, y, analytical, 0)) return {Verdict::agrees};

  Judgement judgement = search_steps(*this, y, analytical);
  // Another output of this column may have a kink that explains the mismatch. For example, the
  // median of three tied values does not move when any one of them does, yet backward gives them
  // its gradient.
  if (judgement.verdict == Verdict::wrong && !has_kink(y) && has_any_kink()) {
    judgement.verdict = Verdict::kink;
  }
  return judgement;
}

}  // namespace retape::detail
