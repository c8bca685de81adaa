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
      WILD_CALL(Operands::also_huge, crash_if_negative(any.integer(1))),
      WILD_CALL(Operands::also_huge, count_to(any.integer(1))),
      WILD_CALL(Operands::also_huge, tensor(std::vector<int>(3).at(any.integer(1)))),
      WILD_CALL(Operands::also_huge, write_then_check(any.reals(), any.integer(0))),
      WILD_CALL(Operands::also_huge, any.reals({2, 3}).view(7)),
  };
}

}  // namespace retape::wild
