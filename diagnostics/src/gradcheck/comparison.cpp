#include "gradcheck/comparison.h"

#include <algorithm>
#include <limits>

namespace retape::detail {
namespace {

constexpr size_t max_reported = 8;
constexpr double max_derivatives = 0x1p28;  // 2 GiB

/// How many tolerances apart the two values are. NaN counts as furthest.
double severity(const JacobianEntry& entry) {
  const double gap = std::abs(entry.analytical - entry.numerical.value);
  if (!std::isfinite(gap)) return std::numeric_limits<double>::infinity();
  return gap / std::max(entry.tolerance, 1e-6 * gap);
}

/// An output in which backward claims slopes, and none of them shows, may hide others too. So its
/// zeros are not confirmed.
class DeafOutputs {
 public:
  explicit DeafOutputs(const Probe& probe)
      : outputs_(probe.value_count()), zeros_(probe.test_case.point.size()) {
    for (const size_t i : probe.inputs()) zeros_[i].resize(outputs_.size());
  }

  void note(size_t input, int64_t y, Verdict verdict) {
    if (verdict == Verdict::zero) {
      ++zeros_[input][y];
    } else {
      outputs_[y] = std::max(outputs_[y], verdict == Verdict::unjudged ? deaf : responds);
    }
  }

  void withdraw_zeros(Findings& findings) const {
    for (size_t i = 0; i < zeros_.size(); ++i) {
      for (size_t y = 0; y < zeros_[i].size(); ++y) {
        if (outputs_[y] != deaf) continue;
        findings.by_input[i].agreed -= zeros_[i][y];
        findings.by_input[i].unjudged += zeros_[i][y];
      }
    }
  }

 private:
  enum State : uint8_t { constant, deaf, responds };

  std::vector<State> outputs_;
  std::vector<std::vector<int64_t>> zeros_;
};

}  // namespace

void Findings::add(size_t input, int64_t real, int64_t output, double analytical,
                   const Judgement& judgement) {
  const auto& [verdict, numerical, rung] = judgement;
  Counts& counts = by_input[input];
  if (verdict == Verdict::kink) at_kinks.emplace(input, real);
  if (verdict != Verdict::wrong) {
    ++(verdict == Verdict::kink       ? counts.kinks
       : verdict == Verdict::unjudged ? counts.unjudged
                                      : counts.agreed);
    return;
  }
  ++counts.failed;
  const double tolerance =
      precision.tolerance(numerical.value) + (precision.atol ? 0 : numerical.error);
  const JacobianEntry entry{input, real, output, analytical, numerical, rung, tolerance};
  // Rounding in the tolerance must not decide the order of equal failures.
  const auto is_milder = [&](const JacobianEntry& other) {
    return severity(other) < 0.99 * severity(entry);
  };
  worst.insert(std::ranges::find_if(worst, is_milder), entry);
  if (worst.size() > max_reported) worst.pop_back();
}

Counts Findings::total() const {
  Counts all;
  for (const Counts& counts : by_input) {
    all.agreed += counts.agreed;
    all.failed += counts.failed;
    all.kinks += counts.kinks;
    all.unjudged += counts.unjudged;
  }
  return all;
}

Findings compare_fully(const Probe& probe) {
  double input_count = 0;
  for (const size_t i : probe.inputs()) input_count += static_cast<double>(probe.input(i).size());
  RETAPE_CHECK(input_count * static_cast<double>(probe.value_count()) <= max_derivatives,
               ValueError,
               "gradcheck: {} outputs by {} inputs are too many derivatives to compare one by one; "
               "pass {{.fast_mode = true}}",
               probe.value_count(), input_count);

  std::vector<std::vector<Reals>> rows;
  Reals weights(probe.value_count());
  for (int64_t y = 0; y < probe.value_count(); ++y) {
    weights[y] = 1;
    rows.push_back(probe.gradients(weights));
    weights[y] = 0;
  }

  Findings findings(probe);
  Jacobian jacobian(probe);
  DeafOutputs deaf_outputs(probe);
  for (const size_t i : probe.inputs()) {
    for (int64_t x = 0; x < std::ssize(probe.input(i)); ++x) {
      JacobianColumn column(jacobian, i, x);
      for (int64_t y = 0; y < probe.value_count(); ++y) {
        const Judgement judgement = column.judge(y, rows[y][i][x]);
        findings.add(i, x, y, rows[y][i][x], judgement);
        deaf_outputs.note(i, y, judgement.verdict);
      }
    }
  }
  deaf_outputs.withdraw_zeros(findings);
  return findings;
}

GradcheckMismatch described(const Probe& probe, const JacobianEntry& entry) {
  return {.output = probe.test_case.output_element(probe.outputs(), entry.output),
          .input = probe.test_case.input_element(entry.input, entry.real),
          .analytical = entry.analytical,
          .numerical = entry.numerical.value,
          .tolerance = entry.tolerance};
}

}  // namespace retape::detail
