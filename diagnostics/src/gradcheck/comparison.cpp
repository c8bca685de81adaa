#include "gradcheck/comparison.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace retape::detail {
namespace {

constexpr size_t max_reported = 8;
constexpr double max_derivatives = 0x1p28;  // 2 GiB

/// How many tolerances apart the two values are. NaN counts as furthest.
double severity(const JacobianEntry& entry) {
  const double gap = std::abs(entry.analytical - entry.numerical);
  if (!std::isfinite(gap)) return std::numeric_limits<double>::infinity();
  return entry.tolerance > 0 ? gap / entry.tolerance : gap;
}

void keep_if_among_worst(std::vector<JacobianEntry>& worst, const JacobianEntry& entry) {
  worst.insert(std::ranges::upper_bound(worst, severity(entry), std::greater(), severity), entry);
  if (worst.size() > max_reported) worst.pop_back();
}

}  // namespace

Verdict Findings::add(const Probe& probe, JacobianColumn& column, size_t input, int64_t real,
                      int64_t output, double analytical) {
  const Verdict verdict = column.judge(output, analytical);
  ++(verdict == Verdict::unresolved ? unresolved : compared);
  if (verdict == Verdict::agrees && analytical != 0) saw_slope = true;
  if (verdict == Verdict::wrong || verdict == Verdict::kink) {
    const double numerical = column.slopes()[output];
    ++(verdict == Verdict::wrong ? failed : kinks);
    keep_if_among_worst(
        verdict == Verdict::wrong ? worst : at_kinks,
        {input, real, output, analytical, numerical, probe.precision.tolerance(numerical)});
  }
  return verdict;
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

  Findings findings;
  for (const size_t i : probe.inputs()) {
    for (int64_t x = 0; x < std::ssize(probe.input(i)); ++x) {
      JacobianColumn column(probe, i, x);
      // Evaluated even if there are no outputs, because a step might produce some, which is an
      // error.
      column.slopes();
      for (int64_t y = 0; y < probe.value_count(); ++y) {
        findings.add(probe, column, i, x, y, rows[y][i][x]);
      }
    }
  }
  return findings;
}

GradcheckMismatch described(const Probe& probe, const JacobianEntry& entry) {
  return {.output = probe.test_case.output_element(probe.outputs(), entry.output),
          .input = probe.test_case.input_element(entry.input, entry.real),
          .analytical = entry.analytical,
          .numerical = entry.numerical,
          .tolerance = entry.tolerance};
}

}  // namespace retape::detail
