#include "gradcheck/column.h"

#include <algorithm>

#include "retape/core/dtype_switch.h"

namespace retape::detail {
namespace {

double rounded_to(DType dtype, double value) {
  return switch_dtype(to_real(dtype),
                      [&]<class T>() { return convert<double>(convert<T>(value)); });
}

}  // namespace

const JacobianColumn::Slopes& JacobianColumn::at(double factor) {
  if (const auto known = by_factor_.find(factor); known != by_factor_.end()) return known->second;

  Reals reals = probe_.input(input_);
  const double x = reals[real_];
  const bool grows = !precision_.step_is_given && std::isfinite(x);
  const double step = precision_.step * factor * (grows ? std::max(1.0, std::abs(x) / 16) : 1);
  // Divide by the step that remains after rounding to the input's dtype, since that is what the
  // function sees.
  const DType dtype = probe_.test_case.point[input_].dtype();
  reals[real_] = rounded_to(dtype, x + step);
  const double up = std::isfinite(x) ? reals[real_] - x : step;
  const Reals above = probe_.values_with(input_, reals);
  reals[real_] = rounded_to(dtype, x - step);
  const double down = std::isfinite(x) ? x - reals[real_] : step;
  const Reals below = probe_.values_with(input_, reals);

  Slopes slopes{step, above, above, above};
  for (size_t y = 0; y < above.size(); ++y) {
    slopes.left[y] = difference(probe_.values()[y], below[y]) / down;
    slopes.central[y] = difference(above[y], below[y]) / (up + down);
    slopes.right[y] = difference(above[y], probe_.values()[y]) / up;
  }
  return by_factor_.emplace(factor, std::move(slopes)).first->second;
}

bool JacobianColumn::matches(double analytical, double numerical, double allowance) const {
  const double gap = std::abs(analytical - numerical);
  return std::isfinite(gap) && gap <= precision_.tolerance(numerical) + allowance;
}

double JacobianColumn::rounding_error(int64_t output, const Slopes& slopes) const {
  return precision_.rounding * std::abs(probe_.values()[output]) / slopes.step;
}

// A step that is lost in rounding gives zero, which would agree with a missing gradient.
bool JacobianColumn::agrees_at(const Slopes& slopes, int64_t output, double analytical) const {
  const double numerical = slopes.central[output];
  return matches(analytical, numerical) &&
         (numerical != 0 || rounding_error(output, slopes) <= precision_.atol);
}

// Estimates the rounding error of the derivative at the longest step. A kernel may be less accurate
// than its dtype, and the disagreement of the much shorter steps shows by how much.
double JacobianColumn::noise_at(int64_t output, const Slopes& longest) const {
  double amplitude = 0;
  for (const auto& [factor, slopes] : by_factor_) {
    if (slopes.step > longest.step / 100) break;
    const double gap = std::abs(slopes.central[output] - longest.central[output]);
    amplitude = std::max(amplitude, gap * slopes.step);
  }
  // A difference larger than float32's rounding could explain is a jump in the function, not noise.
  if (amplitude > 1e-5 * std::max(1.0, std::abs(probe_.values()[output]))) amplitude = 0;
  return std::max(2 * rounding_error(output, longest), 8 * amplitude / longest.step);
}

bool JacobianColumn::bends_sharply(int64_t output) {
  const Slopes& first = at(1);
  return !matches(first.left[output], first.right[output], 4 * rounding_error(output, first));
}

bool JacobianColumn::agrees_at_shorter_step(int64_t output, double analytical) {
  if (precision_.step_is_given && !bends_sharply(output)) return false;
  const bool flat_to_one_side = at(1).left[output] == 0 || at(1).right[output] == 0;
  for (const double factor : precision_.shorter) {
    const Slopes& slopes = at(factor);
    const double numerical = slopes.central[output];
    // A step that is lost in rounding gives zero, which would agree with a missing gradient.
    if (numerical == 0 && !flat_to_one_side) return false;
    if (rounding_error(output, slopes) > precision_.tolerance(numerical) && numerical != 0) {
      return false;
    }
    if (matches(analytical, numerical)) return true;
  }
  return false;
}

// Tells a kink from a tight but smooth bend. In a bend the left and right slopes converge as the
// step shrinks, and at a kink they stay apart.
bool JacobianColumn::has_kink(int64_t output) {
  if (!bends_sharply(output)) return false;
  const auto gap = [&](const Slopes& s) { return std::abs(s.right[output] - s.left[output]); };
  const double closer = gap(at(precision_.shorter.front()));
  return std::isfinite(closer) && closer > 0.4 * gap(at(1));
}

double JacobianColumn::widest_kink() {
  if (!widest_kink_) {
    double widest = 0;
    for (int64_t y = 0; y < probe_.value_count(); ++y) {
      if (has_kink(y)) widest = std::max(widest, std::abs(at(1).right[y] - at(1).left[y]));
    }
    widest_kink_ = widest;
  }
  return *widest_kink_;
}

Verdict JacobianColumn::judge(int64_t output, double analytical) {
  if (std::isinf(probe_.values()[output])) return Verdict::unresolved;
  if (agrees_at(at(1), output, analytical)) return Verdict::agrees;
  if (!std::isfinite(analytical)) return Verdict::wrong;
  const bool is_flat = at(1).left[output] == 0 && at(1).right[output] == 0;
  if (!is_flat && agrees_at_shorter_step(output, analytical)) return Verdict::agrees;

  const Slopes* longest = &at(1);
  for (const double factor : precision_.longer) {
    try {
      longest = &at(factor);
    } catch (const std::exception&) {
      break;  // the step has left the function's domain
    }
    if (agrees_at(*longest, output, analytical)) return Verdict::agrees;
  }
  if (matches(analytical, longest->central[output], noise_at(output, *longest))) {
    return Verdict::unresolved;
  }

  if (has_kink(output)) {
    const auto [low, high] = std::minmax({0.0, at(1).left[output], at(1).right[output]});
    return matches(analytical, std::clamp(analytical, low, high)) ? Verdict::kink : Verdict::wrong;
  }
  // Another output of this column may have a kink that explains the mismatch. For example, the
  // median of three tied values does not move when any one of them does, yet backward gives them
  // its gradient.
  const bool is_shared = widest_kink() > 0 && matches(analytical, slopes()[output], widest_kink());
  return is_shared ? Verdict::kink : Verdict::wrong;
}

}  // namespace retape::detail
