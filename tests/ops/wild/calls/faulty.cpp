#include <cstdlib>

#include "ops/wild/call.h"

namespace retape::wild {
namespace {

Tensor crash_if_negative(int64_t number) {
  if (number < 0) std::abort();
  return tensor(number);
}

Tensor count_to(int64_t end) {
  volatile int64_t count = 0;
  while (count < end) count = count + 1;
  return tensor(end);
}

Tensor write_then_check(const Tensor& x, int64_t dim) { return x.add_(1).sum(dim); }

}  // namespace

Calls faulty_calls() {
  return {
      CALL(crash_if_negative(any.integer(1))),
      CALL(count_to(any.integer(1))),
      CALL(tensor(std::vector<int>(3).at(any.integer(1)))),
      CALL(write_then_check(any.reals(), any.integer(0))),
      CALL(any.reals({2, 3}).view(7)),
  };
}

}  // namespace retape::wild
