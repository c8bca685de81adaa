#pragma once

#include <vector>

#include "ops/wild/arguments.h"

namespace retape::wild {

/// An expression that calls an op, with arguments from `any`.
struct Call {
  std::vector<Tensor> (*run)(Arguments& any);
  const char* text;
  Work work;
};

using Calls = std::vector<Call>;

Calls pointwise_calls();
Calls shaping_calls();
Calls reading_calls();
Calls linalg_calls();
Calls network_calls();
/// Each has one of the faults that the test has to notice.
Calls faulty_calls();

inline Tensor cube(Arguments& any) { return any.reals({2, 3, 4}); }
inline ReduceOptions reducing(Arguments& any) { return {any.flag(), any.dtype()}; }

}  // namespace retape::wild

#define CALL_WITH(work, ...)                                                       \
  Call {                                                                           \
    [](Arguments& any) { return detail::listed(__VA_ARGS__); }, #__VA_ARGS__, work \
  }

#define CALL(...) CALL_WITH(Work::follows_result, __VA_ARGS__)
/// For an op that reads all of an operand, however small its result.
#define READ(...) CALL_WITH(Work::follows_operands, __VA_ARGS__)
