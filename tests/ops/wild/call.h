#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/wild/arguments.h"

namespace retape::wild {

/// An expression that calls an op, with arguments from `any`.
struct Call {
  std::function<std::vector<Tensor>(Arguments& any)> run;
  std::string text;
  Operands operands;
  /// The calls that are derived from one op's samples divide one call's rounds among them.
  int64_t rounds_divisor = 1;
};

using Calls = std::vector<Call>;

/// Each has one of the faults that the test has to notice.
Calls faulty_calls();

}  // namespace retape::wild

#define WILD_CALL(operands, ...)                                                           \
  wild::Call {                                                                             \
    [](Arguments& any) { return detail::as_tensors(__VA_ARGS__); }, #__VA_ARGS__, operands \
  }
