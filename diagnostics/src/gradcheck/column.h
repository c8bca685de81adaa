#pragma once

#include <cstdint>
#include <optional>

#include "gradcheck/ladder.h"
#include "gradcheck/zeros.h"

namespace retape::detail {

enum class Verdict : uint8_t {
  agrees,
  zero,      ///< backward gives zero, and no step shows a slope
  kink,      ///< the slopes to the two sides differ, and backward's choice is a fair one
  unjudged,  ///< no step measures the derivative, or the output is infinite
  wrong,
};

struct Judgement {
  Verdict verdict;
  Estimate numerical = {};
  int rung = 0;
};

/// A probe, with the measurements that all the columns of its Jacobian share.
struct Jacobian {
  explicit Jacobian(const Probe& measured) : probe(measured) {}

  const Probe& probe;
  Noise noise{probe};
  Zeros zeros{probe, noise};
};

/// All the outputs by one real number of an input. Most derivatives agree at the first step, and
/// other steps are tried only for those that do not.
class JacobianColumn {
 public:
  JacobianColumn(Jacobian& whole, size_t of_input, int64_t of_real);

  Judgement judge(int64_t y, double analytical);

  /// Whether the difference at a rung agrees, and is clear of the output's `noise`.
  bool agrees_at(int rung, int64_t y, double analytical, double noise);

  /// For an output that the first step has not moved.
  bool confirms_zero(int64_t y);

  /// Whether the first step moves some output clear of its rounding. If not, the element's size is
  /// no guide to the steps.
  bool is_felt() const { return is_felt_; }

  bool has_kink(int64_t y);

  Jacobian& jacobian;
  const size_t input;
  const int64_t real;
  Ladder ladder;

 private:
  bool has_any_kink();

  const Precision& precision_;
  bool is_idle_ = true;
  bool is_felt_ = false;
  std::optional<bool> has_any_kink_;
};

}  // namespace retape::detail
