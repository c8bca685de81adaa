#pragma once

#include "retape/nn/dropout.h"
#include "retape/nn/linear.h"
#include "retape/nn/model.h"
#include "retape/nn/normalization.h"
#include "retape/optim/optimizer.h"
#include "support/check.h"

namespace retape::testing {

/// Has parameters, buffers, random numbers, a mode, and members that it does not list.
struct SmallNet : nn::Model<SmallNet> {
  nn::Linear first{4, 6};
  nn::BatchNorm1d norm{6};
  nn::Dropout drop{0.25};
  nn::Linear last{6, 4};
  double gain = 1;
  int calls = 0;
  Tensor memory = zeros({4});

  void members(nn::Visitor& v) override {
    v("first", first);
    v("norm", norm);
    v("drop", drop);
    v("last", last);
  }
  Tensor forward(const Tensor& x) { return last(drop(norm(first(x)).tanh())) * gain + memory; }
};

/// Checks the values, and whether there are any, and those of the gradients.
inline void check_twins(const Tensor& actual, const Tensor& expected) {
  REQUIRE_EQ(actual.defined(), expected.defined());
  if (!actual.defined()) return;
  CHECK_SAME(actual, expected);
  REQUIRE_EQ(actual.requires_grad(), expected.requires_grad());
  if (actual.is_leaf()) check_twins(actual.grad(), expected.grad());
}

inline void check_twins(const StateDict& actual, const StateDict& expected) {
  REQUIRE_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    CAPTURE(name);
    CHECK_SAME(actual[name], tensor);
  }
}

inline void check_twins(const nn::Module& actual, const nn::Module& expected) {
  check_twins(actual.state_dict(), expected.state_dict());
  const std::vector<Tensor> parameters = expected.parameters();
  const Tensor* next = parameters.data();
  for (const Tensor& parameter : actual.parameters()) check_twins(parameter, *next++);
}

}  // namespace retape::testing
