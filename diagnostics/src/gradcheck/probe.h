#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "gradcheck/precision.h"
#include "gradcheck/test_case.h"

namespace retape::detail {

/// The most by which a step is made longer or shorter than the first.
inline constexpr double widest_ratio = 0x1p160;

/// A test case that has been run once at its point. It gives both analytical and numerical
/// derivatives there. All the outputs are treated as one list of reals.
class Probe {
 public:
  Probe(TestCase checked, const Precision& steps);

  /// The positions of the inputs that require grad and have elements.
  const std::vector<size_t>& inputs() const { return inputs_; }
  const Reals& input(size_t i) const { return input_reals_[i]; }
  const Tensors& outputs() const { return outputs_; }
  const Reals& values() const { return values_; }
  int64_t value_count() const { return std::ssize(values_); }

  /// What steps in a real number are measured by: its magnitude, or at zero its tensor's median.
  double size(size_t i, int64_t x) const;
  /// The larger of that size and the median. Steps usually stay below it.
  double reach(size_t i, int64_t x) const { return std::max(size(i, x), typical_size(i)); }
  /// The longest step, for a number whose size says nothing about the function's scale.
  double farthest(size_t i, int64_t x) const;

  /// For each input, by backward, given a gradient for each output. Undefined ones count as zeros.
  std::vector<Reals> gradients(const Tensors& seeds) const;
  std::vector<Reals> gradients(const Reals& weights) const { return gradients(seeds_of(weights)); }
  /// Of output `y` by real number `x` of input `i`, by backward.
  double derivative(size_t i, int64_t x, int64_t y) const;
  Tensors seeds_of(const Reals& weights) const;

  /// Random, but zero for an infinite output, which has no derivative.
  Reals output_weights(Generator& generator) const;

  /// New arguments, with each real number of each input moved by `shift(input, real)`.
  Tensors point_moved(FunctionRef<double(size_t, int64_t)> shift) const;
  /// Likewise, each by a random amount of about `share` times its size, or else its reach.
  Tensors point_shaken(double share, bool by_reach, Generator& generator) const;
  /// A probe of the same function at another point.
  std::unique_ptr<Probe> at(Tensors point) const;

  /// The outputs for other arguments, which the function may write to.
  Reals values_at(const Tensors& arguments) const;
  /// The outputs with other values in input `i`.
  Reals values_with(size_t i, const Reals& reals) const;
  /// Likewise, but all NaN if the function throws, as it may outside its domain, or if its running
  /// time has been seen to grow with that input, which a very long step would make endless.
  Reals values_or_nan(size_t i, const Reals& reals) const;

  /// The outputs' central differences along a direction in input `i`.
  Reals slopes_along(size_t i, const Reals& direction, double step) const;

  const TestCase test_case;
  const Precision precision;

 private:
  double typical_size(size_t i) const;
  /// For a tensor of zeros, which has no size of its own.
  double size_by_response(size_t i) const;

  std::vector<size_t> inputs_;
  std::vector<Reals> input_reals_;
  mutable Reals typical_sizes_;  ///< zero until one is asked for
  mutable Reals costly_sizes_;   ///< for each input, a magnitude at which a call was slow
  mutable double usual_seconds_ = INFINITY;
  Tensors arguments_;
  Tensors outputs_;
  Reals values_;
};

/// Equal infinities do not differ.
inline double difference(double a, double b) { return a == b ? 0 : a - b; }

}  // namespace retape::detail
