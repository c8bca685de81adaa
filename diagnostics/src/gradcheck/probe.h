#pragma once

#include <utility>
#include <vector>

#include "gradcheck/precision.h"
#include "gradcheck/test_case.h"

namespace retape::detail {

/// A test case that has been run once at its point. It gives both analytical and numerical
/// derivatives there. All the outputs are treated as one list of reals.
class Probe {
 public:
  Probe(TestCase checked, Precision steps);

  /// The positions of the inputs that require grad and have elements.
  const std::vector<size_t>& inputs() const { return inputs_; }
  const Reals& input(size_t i) const { return input_reals_[i]; }
  const Tensors& outputs() const { return outputs_; }
  const Reals& values() const { return values_; }
  int64_t value_count() const { return std::ssize(values_); }

  /// For each input, by backward, given a gradient for each output. Undefined ones count as zeros.
  std::vector<Reals> gradients(const Tensors& seeds) const;
  std::vector<Reals> gradients(const Reals& weights) const { return gradients(seeds_of(weights)); }
  /// Of output `y` by real number `x` of input `i`, by backward.
  double derivative(size_t i, int64_t x, int64_t y) const;
  Tensors seeds_of(const Reals& weights) const;

  /// Random, but zero for an infinite output, which has no derivative.
  Reals output_weights(Generator& generator) const;

  /// The outputs with other values in input `i`.
  Reals values_with(size_t i, const Reals& reals) const;

  /// The outputs' central differences along a direction in input `i`.
  Reals slopes_along(size_t i, const Reals& direction, double step) const;

  const TestCase test_case;
  Precision precision;

 private:
  std::vector<size_t> inputs_;
  std::vector<Reals> input_reals_;
  Tensors arguments_;
  Tensors outputs_;
  Reals values_;
};

/// Equal infinities do not differ.
inline double difference(double a, double b) { return a == b ? 0 : a - b; }

}  // namespace retape::detail
