#pragma once

#include <vector>

#include "retape/autograd/engine.h"
#include "support/check.h"

namespace retape::testing {

using Operands = std::vector<Tensor>;
using Computation = FunctionRef<Tensor(const Operands&)>;

/// The result, then each input's gradient for an uneven weighting of it.
inline Operands result_and_gradients(Computation function, Operands inputs,
                                     bool create_graph = false) {
  for (Tensor& input : inputs) input = input.detach().requires_grad_();
  const Tensor result = function(inputs);
  const Tensor weights = (arange(result.numel(), {float64, result.device()}) % 11 - 4) / 4;
  Operands all = autograd::grad(
      {result}, inputs, {{weights.view(result.shape()).to(result.dtype())}, true, create_graph});
  all.insert(all.begin(), result);
  return all;
}

/// Holds a function and its gradients to a reference, which runs in float64 on the CPU. Each error
/// is measured against its tensor's largest element.
inline void check_against(Computation function, Computation reference, const Operands& inputs,
                          double tolerance) {
  Operands exact;
  for (const Tensor& input : inputs) exact.push_back(input.to(Device(), float64));
  const Operands actual = result_and_gradients(function, inputs);
  const OnHost on_host;
  const Operands expected = result_and_gradients(reference, exact);
  for (size_t i = 0; i < expected.size(); ++i) {
    CAPTURE(i);
    const auto largest = expected[i].abs().max().item<double>();
    CHECK_CLOSE(actual[i].to(Device(), float64), expected[i], {0, tolerance * (largest + 0.01)});
  }
}

}  // namespace retape::testing
