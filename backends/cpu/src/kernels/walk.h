#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "retape/core/plan.h"

namespace retape::cpu_backend {

using kernels::Plan;

/// The least number of cheap elementwise operations for which waking another thread is worthwhile.
inline constexpr int64_t parallel_grain = 32768;

/// How many items, of `elements` elements each, a thread must get for waking it to be worthwhile.
inline int64_t grain_for(int64_t elements) {
  return parallel_grain / std::max<int64_t>(elements, 1) + 1;
}

/// A place in a plan's walk, as each operand's distance in bytes from its first element.
class Cursor {
 public:
  /// Starts at step `position` of the walk over the dims from `first_dim` outwards.
  Cursor(const Plan& plan, int64_t position, int first_dim = 0) : plan_(plan), first_(first_dim) {
    for (int d = first_; d < plan.rank; ++d) {
      index_[d] = 0;
      if (position == 0) continue;
      move(d, position % plan.sizes[d]);
      position /= plan.sizes[d];
    }
  }

  int64_t offset(int operand) const { return offsets_[operand]; }
  std::byte* data(int operand) const { return plan_.operands[operand].data + offsets_[operand]; }
  int64_t left_in_row() const { return plan_.sizes[first_] - index_[first_]; }

  /// Moves `steps` along the innermost dim. That must not go past the start of the next row.
  void advance(int64_t steps = 1) {
    for (int d = first_; d < plan_.rank; ++d, steps = 1) {
      if (index_[d] + steps < plan_.sizes[d]) return move(d, steps);
      move(d, -index_[d]);
    }
  }

 private:
  void move(int dim, int64_t steps) {
    index_[dim] += steps;
    for (int i = 0; i < plan_.count; ++i) offsets_[i] += steps * plan_.strides[dim][i];
  }

  const Plan& plan_;
  int first_;
  int64_t index_[max_rank];
  int64_t offsets_[Plan::max_operands] = {};
};

/// Calls `body(cursor, count)` for each run along dim 0 in the steps from `begin` to `end`.
template <class Body>
void for_each_run(const Plan& plan, int64_t begin, int64_t end, const Body& body,
                  int64_t longest = INT64_MAX) {
  for (Cursor cursor(plan, begin); begin < end;) {
    const int64_t count = std::min({cursor.left_in_row(), end - begin, longest});
    body(cursor, count);
    begin += count;
    if (begin < end) cursor.advance(count);
  }
}

}  // namespace retape::cpu_backend
