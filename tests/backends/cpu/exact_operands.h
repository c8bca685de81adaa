#pragma once

#include <cstdint>

#include "support/check.h"

// Products of small integers are exact in float32 whatever the order of the sum, so a kernel must
// equal its reference, rounded once to the dtype, with no tolerance at all.

namespace retape::testing {

inline Tensor small_integers(const Shape& shape, DType dtype = float32) {
  if (!is_complex(dtype)) return randint(-3, 4, shape).to(dtype);
  Shape pairs = shape;
  pairs.push_back(2);
  return small_integers(pairs, to_real(dtype)).view_as_complex();
}

inline int64_t differences(const Tensor& actual, const Tensor& expected) {
  return actual.ne(expected.to(actual.dtype())).sum().item<int64_t>();
}

/// Sets the thread count for a scope.
class Threads {
 public:
  explicit Threads(int count) { set_num_threads(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set_num_threads(previous_); }

 private:
  int previous_ = get_num_threads();
};

}  // namespace retape::testing
