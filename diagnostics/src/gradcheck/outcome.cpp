#include "gradcheck/outcome.h"

#include <algorithm>
#include <memory>

#include "gradcheck/causes.h"

namespace retape::detail {
namespace {

constexpr int max_nudges = 4;

/// A probe at a randomly nudged point, or null if the nudge has left the function's domain.
std::unique_ptr<Probe> probe_beside(const Probe& probe, Generator& generator) {
  TestCase test_case = probe.test_case;
  test_case.point = leaf_copies(test_case.point);
  for (const size_t i : probe.inputs()) {
    Reals reals = probe.input(i);
    const Reals shifts = random_weights(std::ssize(reals), generator);
    for (size_t x = 0; x < reals.size(); ++x) {
      if (!std::isfinite(reals[x])) continue;
      reals[x] += probe.precision.nudge * shifts[x] * std::max(1.0, std::abs(reals[x]) / 16);
    }
    test_case.point[i].detach().copy_(from_reals(reals, test_case.point[i]));
  }
  try {
    auto beside = std::make_unique<Probe>(std::move(test_case), probe.precision);
    if (std::ranges::any_of(beside->values(), [](double y) { return std::isnan(y); })) return {};
    return beside;
  } catch (const std::exception&) {
    return {};
  }
}

Findings judge_again(const Probe& probe, const std::vector<JacobianEntry>& entries) {
  Findings findings;
  for (const JacobianEntry& entry : entries) {
    if (entry.output >= probe.value_count()) continue;
    JacobianColumn column(probe, entry.input, entry.real);
    findings.add(probe, column, entry.input, entry.real, entry.output,
                 probe.derivative(entry.input, entry.real, entry.output));
  }
  return findings;
}

}  // namespace

Outcome::Outcome(const Probe& probe, bool fast_mode) {
  const Findings here = compare(probe, fast_mode);
  // If some derivatives were unresolved and all the others are zero, the agreement proves nothing,
  // and counts as no comparison.
  compared = here.is_clean() && here.unresolved > 0 && !here.saw_slope ? 0 : here.compared;
  kinks = here.kinks;
  unresolved = here.unresolved;
  if (here.is_clean()) return;
  if (here.failed > 0) take_failures(probe, here.failed, here.worst);

  Generator generator(4);
  bool checked_beside = false;
  for (int nudge = 1; nudge <= max_nudges; ++nudge) {
    const std::unique_ptr<Probe> beside = probe_beside(probe, generator);
    if (!beside) continue;
    Findings there = judge_again(*beside, here.worst);
    if (there.failed == 0) there = compare(*beside, fast_mode);
    if (there.is_clean()) {
      checked_beside = true;
      fails_only_here = here.failed > 0 && std::isfinite(here.worst[0].analytical) &&
                        std::isfinite(here.worst[0].numerical);
      break;
    }
    // A nudge may land on another kink, so try again. If every nudge does, the function is just
    // noisy, and that counts as a failure.
    if (there.failed == 0 && nudge < max_nudges) continue;
    if (here.failed == 0) {
      compared = there.compared;
      kinks = 0;
      take_failures(*beside, there.failed + there.kinks,
                    there.failed > 0 ? there.worst : there.at_kinks);
      hints.push_back(fmt::format("the point is at a kink, so these values are from about {} away",
                                  probe.precision.nudge));
    }
    return;
  }
  if (!checked_beside) compared -= kinks;
}

void Outcome::take_failures(const Probe& probe, int64_t count,
                            const std::vector<JacobianEntry>& found) {
  failed = count;
  entries = found;
  for (const JacobianEntry& entry : entries) worst.push_back(described(probe, entry));
  hints = likely_causes(probe, entries.front());
}

}  // namespace retape::detail
