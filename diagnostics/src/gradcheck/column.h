#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "gradcheck/probe.h"

namespace retape::detail {

enum class Verdict : uint8_t {
  agrees,
  kink,        ///< the slopes to the two sides differ, and backward's choice is a fair one
  unresolved,  ///< rounding hides the derivative, or the output is infinite
  wrong,
};

/// One column of the Jacobian by finite differences: all the outputs by one real number of an
/// input. Other step sizes are tried only when a derivative disagrees at the first.
class JacobianColumn {
 public:
  JacobianColumn(const Probe& probe, size_t input, int64_t real)
      : probe_(probe), precision_(probe.precision), input_(input), real_(real) {}

  /// At the first step.
  const Reals& slopes() { return at(1).central; }

  Verdict judge(int64_t output, double analytical);

 private:
  struct Slopes {
    double step;
    Reals left;
    Reals central;
    Reals right;
  };

  const Slopes& at(double factor);
  bool matches(double analytical, double numerical, double allowance = 0) const;
  double rounding_error(int64_t output, const Slopes& slopes) const;
  bool agrees_at(const Slopes& slopes, int64_t output, double analytical) const;
  bool agrees_at_shorter_step(int64_t output, double analytical);
  bool bends_sharply(int64_t output);
  bool has_kink(int64_t output);
  double widest_kink();
  double noise_at(int64_t output, const Slopes& longest) const;

  const Probe& probe_;
  const Precision& precision_;
  size_t input_;
  int64_t real_;
  std::map<double, Slopes> by_factor_;
  std::optional<double> widest_kink_;
};

}  // namespace retape::detail
