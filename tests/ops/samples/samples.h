#pragma once

#include <map>
#include <string>
#include <vector>

#include "ops/wild/call.h"

// What the tests read from the ops' entries. entry.h says how to write an entry.

namespace retape::testing {

/// A valid call of an op, which registry_test.cpp puts through the checks that hold for all ops.
struct Sample {
  using Function = std::vector<Tensor> (*)(wild::Arguments& any, const Tensor& a, const Tensor& b,
                                           const Tensor& c, const Tensor& d);

  /// Calls the op on copies of `arguments`, which stand in for the inputs.
  std::vector<Tensor> operator()(std::vector<Tensor> arguments) const;
  /// Likewise, with the generator where it stands.
  std::vector<Tensor> unseeded(std::vector<Tensor> arguments) const;

  std::vector<Tensor> inputs;  ///< floats are float64, and all of those get gradients
  Function function;
  const char* text;
};

/// Keyed by the op's name in the registry.
const std::multimap<std::string, Sample>& all_samples();

/// The wild calls that the entries spell out, and those that are derived from their samples.
wild::Calls all_wild_calls();

}  // namespace retape::testing
