#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "gradcheck/probe.h"

namespace retape::detail {

/// The rounding error of a function and of its backward, measured at points very close to a
/// probe's. It can be far more than the spacing of the results, where larger terms have cancelled.
class Noise {
 public:
  explicit Noise(const Probe& probe) : probe_(probe) {}

  double in_output(int64_t y);

  /// Random weights under which all outputs have about the same noise, whatever their units.
  Reals balanced_weights(Generator& generator);

  /// How far an output moves when all inputs change by about their size. Terms as large as that may
  /// have cancelled in it.
  double range_of(int64_t y);

  /// How much backward's value for a derivative varies among several points close by.
  double in_derivative(size_t input, int64_t real, int64_t y);

  /// Whether backward's `value` is what rounding has left of a zero, so that it changes by about
  /// its own size at the next point or the one after.
  bool is_residue(size_t input, int64_t real, int64_t y, double value);

 private:
  /// The arguments at a whole number of equal, tiny steps from the point.
  Tensors point_at(int steps);
  void measure();
  double derivative_at(int steps, size_t input, int64_t real, int64_t y);

  const Probe& probe_;
  std::vector<Reals> step_;
  Reals amplitudes_;
  Reals ranges_;
  std::vector<bool> moves_;
  std::map<int, std::unique_ptr<Probe>> neighbours_;
  std::map<std::pair<int, int64_t>, std::vector<Reals>> rows_;
};

}  // namespace retape::detail
