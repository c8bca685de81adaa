#pragma once

#include <optional>
#include <string>

#include "gradcheck/test_case.h"

namespace retape::detail {

/// One forward and backward of a test case on given leaves, with fixed weights on its outputs.
struct OpRun {
  OpRun(const TestCase& test_case, const Tensors& inputs, bool create_graph = false);

  /// Nothing if the forward throws, which is how an op refuses a dtype, a shape or a device.
  static std::optional<OpRun> unless_refused(const TestCase& test_case, const Tensors& inputs,
                                             std::string& refusal);

  /// The first tensor that differs by more than `share` of its largest element, or "".
  std::string difference_from(const OpRun& expected, double share) const;

  Tensors outputs;
  Tensors grads;  ///< for each input; undefined unless it requires grad

 private:
  OpRun(Tensors results, const Tensors& inputs, bool create_graph);
};

}  // namespace retape::detail
