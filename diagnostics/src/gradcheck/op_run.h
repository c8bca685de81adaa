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

  /// The first tensor that differs by more than `share` of its largest element, or "". Where terms
  /// cancel, it may also differ by what changing the inputs by that share would cause.
  std::string difference_from(const OpRun& expected, double share) const;

  Tensors outputs;
  Tensors grads;  ///< for each input; undefined unless it requires grad

 private:
  using Role = GradcheckElement::Role;

  OpRun(TestCase test_case, Tensors results, const Tensors& inputs, bool create_graph);
  void differentiate(const Tensors& inputs, FunctionRef<void(Reals&)> adjust);
  const Tensors& tensors(Role role) const { return role == Role::output ? outputs : grads; }
  std::string difference_in(Role role, const OpRun& expected, double share) const;

  /// The most that a tensor changes when the inputs and the weights change by about `share`.
  double sensitivity(Role role, size_t k, double share) const;

  TestCase test_case_;  ///< at these inputs
  bool create_graph_;
};

}  // namespace retape::detail
