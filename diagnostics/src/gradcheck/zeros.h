#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "gradcheck/noise.h"

namespace retape::detail {

/// An output that a short step does not move may have a slope that rounding hides. This confirms
/// the zero with long steps. It moves many elements at once where it can, so that the zeros of a
/// sparse Jacobian cost few calls.
class Zeros {
 public:
  Zeros(const Probe& probe, Noise& noise) : probe_(probe), noise_(noise) {}

  /// For an output that has stood still over `step`. If no other moved either, the element
  /// `is_idle`, and its own size may be no guide to how long a step must be.
  bool confirm(size_t input, int64_t real, int64_t y, double step, bool is_idle);

 private:
  /// The real numbers whose index along one dim has these bits. Without a stride, those that
  /// backward gives no gradient.
  struct Group {
    auto operator<=>(const Group&) const = default;

    int64_t stride = 0;
    int64_t size = 0;
    int64_t mask = 0;
    int64_t bits = 0;
  };

  void select(size_t input, int64_t real);
  bool contains(const Group& group, int64_t real);
  double distance(int64_t real, int doublings) const;
  double change(const Group& group, int doublings, int64_t y);
  bool stays_at_the_longest(int64_t real, int64_t y);

  const Probe& probe_;
  Noise& noise_;
  std::vector<Reals> gradients_;

  size_t input_ = 0;
  Group alone_;
  std::vector<Group> halves_;
  std::map<std::tuple<size_t, Group, int>, Reals> values_;
};

}  // namespace retape::detail
