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

const Column::Slopes& Column::at(double factor) {
  if (const auto known = by_factor_.find(factor); known != by_factor_.end()) return known->second;

  Reals reals = probe_.input(input_);
  const double x = reals[real_];
  const bool grows = !precision_.step_is_given && std::isfinite(x);
  const double step = precision_.step * factor * (grows ? std::max(1.0, std::abs(x) / 16) : 1);
  // What is divided by is the step that the input's dtype lets the function see.
  const DType dtype = probe_.subject.point[input_].dtype();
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

bool Column::matches(double analytical, double numerical, double allowance) const {
  const double gap = std::abs(analytical - numerical);
  return std::isfinite(gap) && gap <= precision_.tolerance(numerical) + allowance;
}

double Column::rounding_error(int64_t output, const Slopes& slopes) const {
  const double error = precision_.rounding * std::abs(probe_.values()[output]);
  return (error + precision_.nondet_tol) / slopes.step;
}

bool Column::bends_sharply(int64_t output) {
  const Slopes& first = at(1);
  return !matches(first.left[output], first.right[output], 4 * rounding_error(output, first));
}

bool Column::agrees_at_shorter_step(int64_t output, double analytical) {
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

// In a smooth bend the two slopes draw together as the step shrinks. At a kink they stay apart.
bool Column::has_kink(int64_t output) {
  if (!bends_sharply(output)) return false;
  const auto gap = [&](const Slopes& s) { return std::abs(s.right[output] - s.left[output]); };
  const double closer = gap(at(precision_.shorter.front()));
  return std::isfinite(closer) && closer > 0.4 * gap(at(1));
}

bool Column::has_any_kink() {
  if (!has_any_kink_) {
    has_any_kink_ = false;
    for (int64_t y = 0; y < probe_.value_count() && !*has_any_kink_; ++y) {
      has_any_kink_ = has_kink(y);
    }
  }
  return *has_any_kink_;
}

Verdict Column::judge(int64_t output, double analytical) {
  if (std::isinf(probe_.values()[output])) return Verdict::unresolved;
  if (matches(analytical, at(1).central[output])) return Verdict::agrees;
  if (!std::isfinite(analytical)) return Verdict::wrong;
  if (agrees_at_shorter_step(output, analytical)) return Verdict::agrees;

  const Slopes* longest = &at(1);
  for (const double factor : precision_.longer) {
    try {
      longest = &at(factor);
    } catch (const std::exception&) {
      break;  // the step has left the function's domain
    }
    if (matches(analytical, longest->central[output])) return Verdict::agrees;
  }
  if (matches(analytical, longest->central[output], 2 * rounding_error(output, *longest))) {
    return Verdict::unresolved;
  }

  if (has_kink(output)) {
    const auto [low, high] = std::minmax({0.0, at(1).left[output], at(1).right[output]});
    return matches(analytical, std::clamp(analytical, low, high)) ? Verdict::kink : Verdict::wrong;
  }
  // Of three tied values, the middle one moves with none of them alone.
  return has_any_kink() ? Verdict::kink : Verdict::wrong;
}

}  // namespace retape::detail
