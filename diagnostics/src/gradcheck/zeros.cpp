#include "gradcheck/zeros.h"

#include <algorithm>

namespace retape::detail {
namespace {

/// With no more elements than this, moving each alone takes no more calls.
constexpr int64_t few_elements = 8;

/// The steps, in doublings of an element's reach. Only idle elements go beyond the first. The early
/// ones are close together, so that a function which slows down is noticed in time.
constexpr int near = -4;
constexpr int lengths[] = {near, 6, 11, 16, 22, 54, 160};

}  // namespace

// An output usually depends on one index along some dim. Any other index differs from that in some
// bit, and so lies in a half of the input that leaves the output alone.
void Zeros::select(size_t input, int64_t real) {
  const int64_t count = std::ssize(probe_.input(input));
  const Group alone{1, count, -1, real};
  if (input == input_ && alone == alone_) return;
  for (const int length : lengths) values_.erase({input_, alone_, length});
  input_ = input;
  alone_ = alone;
  halves_.clear();
  if (count <= few_elements) return;
  int64_t stride = count;
  for (const int64_t size : probe_.test_case.point[input].shape()) {
    stride /= size;
    for (int64_t bit = 1; bit < size; bit *= 2) {
      halves_.push_back({stride, size, bit, real / stride % size & bit});
    }
  }
}

bool Zeros::contains(const Group& group, int64_t real) {
  if (group.stride > 0) return (real / group.stride % group.size & group.mask) == group.bits;
  if (gradients_.empty()) {
    Generator generator(7);
    gradients_ = probe_.gradients(probe_.output_weights(generator));
  }
  return gradients_[input_][real] == 0;
}

double Zeros::distance(int64_t real, int doublings) const {
  const double share = std::max(std::ldexp(1.0, doublings), 4 * probe_.precision.first_step);
  return std::min(share * probe_.reach(input_, real), probe_.farthest(input_, real));
}

double Zeros::change(const Group& group, int doublings, int64_t y) {
  const auto [values, is_new] = values_.try_emplace({input_, group, doublings});
  if (is_new) {
    Reals reals = probe_.input(input_);
    // Unequal steps cannot cancel, and one away from zero wakes no unit that a relu has shut.
    Generator generator(8);
    const Reals shares = random_weights(std::ssize(reals), generator);
    for (int64_t x = 0; x < std::ssize(reals); ++x) {
      if (contains(group, x))
        reals[x] += std::copysign(shares[x] * distance(x, doublings), reals[x]);
    }
    values->second = probe_.values_or_nan(input_, reals);
  }
  return std::abs(values->second[y] - probe_.values()[y]);
}

// Once all the idle elements together have come through every step, one of them can leap.
bool Zeros::stays_at_the_longest(int64_t real, int64_t y) {
  const auto comes_through = [&](int length) { return !std::isnan(change({}, length, y)); };
  if (!contains({}, real) || !std::ranges::all_of(lengths, comes_through)) return false;
  const int longest = std::ranges::max(lengths);
  return change({}, longest, y) == 0 || change(alone_, longest, y) == 0;
}

bool Zeros::confirm(size_t input, int64_t real, int64_t y, double step, bool is_idle) {
  // A zero has no digits for a slope to hide behind.
  if (probe_.values()[y] == 0 && !is_idle) return true;
  select(input, real);
  for (const int length : lengths) {
    if (length != near && !is_idle) break;
    if (length == lengths[2] && stays_at_the_longest(real, y)) break;
    const auto stays_within = [&](double noise) {
      const auto stays = [&](const Group& group) { return change(group, length, y) <= noise; };
      return (is_idle && contains({}, real) && stays({})) ||
             (length == near && std::ranges::any_of(halves_, stays)) || stays(alone_);
    };
    if (!stays_within(0) && !stays_within(4 * noise_.in_output(y))) {
      // A slope so steep that the step before would have shown it begins away from the point. After
      // a leap, though, a smooth function may have curved into one.
      const double slope = change(alone_, length, y) / distance(real, length);
      return length <= 22 && slope * step > 32 * noise_.in_output(y);
    }
    step = distance(real, length);
  }
  return true;
}

}  // namespace retape::detail
