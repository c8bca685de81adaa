#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "gradcheck/test_case.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// One call of an op, which can be made again on its own.
struct RecordedCall {
  GradcheckCulprit as_culprit() const;

  const OpInfo* op;
  int64_t number;  ///< among the calls of this op, from 1
  bool built_in;
  DType precision;
  TestCase isolated;
  std::shared_ptr<void> attributes;
  Ref<autograd::Node> node;
};

/// One run of a test case.
struct Recording {
  explicit Recording(const TestCase& test_case);

  /// The ops that the outputs' gradients pass through, in the order they were called.
  std::vector<RecordedCall> calls;
  /// The calls of the program's own ops that gave no gradient, as none of their inputs wanted one.
  std::vector<RecordedCall> off_the_tape;
  /// The ops that pick positions by value, as argmax does for max. At a tie they make a kink.
  std::vector<RecordedCall> choices;
  /// Leaves that require grad, which the function read without being given them.
  Tensors other_leaves;
  /// For each output: whether an op on the tape gave it and says that it has no gradient.
  std::vector<bool> is_constant;
  bool reaches_an_input = false;
  DType precision = float64;  ///< the coarsest dtype that gradients pass through
  bool drew_random_numbers = false;
};

}  // namespace retape::detail
