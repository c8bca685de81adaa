#pragma once

#include "retape/optim/optimizer.h"
#include "support/check.h"
#include "support/values.h"

// A small problem for the optimisers' tests.

namespace retape::testing {

inline Tensor start(DType dtype = float64) {
  return tensor({1.0, -2.0, 0.5}, {.dtype = dtype, .requires_grad = true});
}

inline void descend(optim::Optimizer& optimizer, int steps) {
  for (int i = 0; i < steps; ++i) {
    optimizer.zero_grad();
    for (const Tensor& parameter : optimizer.parameters()) {
      const Tensor p = parameter.is_complex() ? parameter.view_as_real() : parameter;
      if (p.requires_grad()) (p * p * p * 0.25 + p.sin()).sum().backward();
    }
    optimizer.step();
  }
}

inline void check_near(const Tensor& actual, const Values& expected, double tolerance = 1e-13) {
  CHECK_CLOSE(actual.to(float64).flatten(), tensor(expected), {.rtol = 0, .atol = tolerance});
}

}  // namespace retape::testing
