#include "gradcheck/outcome.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "gradcheck/causes.h"

namespace retape::detail {
namespace {

constexpr int max_nudges = 4;

/// A probe at a randomly nudged point, or null if the nudge has left the function's domain. An
/// element that is tiny beside the others of its tensor moves `further` with them.
std::unique_ptr<Probe> probe_beside(const Probe& probe, Generator& generator, bool further) {
  const Tensors point = probe.point_shaken(probe.precision.nudge, further, generator);
  std::unique_ptr<Probe> beside;
  if (!completes([&] { beside = probe.at(point); })) return {};
  if (std::ranges::any_of(beside->values(), [](double y) { return std::isnan(y); })) return {};
  return beside;
}

bool fails_again(const Probe& probe, const std::vector<JacobianEntry>& entries) {
  Jacobian jacobian(probe);
  return std::ranges::any_of(entries, [&](const JacobianEntry& entry) {
    if (entry.output >= probe.value_count()) return false;
    const double analytical = probe.derivative(entry.input, entry.real, entry.output);
    JacobianColumn column(jacobian, entry.input, entry.real);
    return column.judge(entry.output, analytical).verdict == Verdict::wrong;
  });
}

}  // namespace

Outcome::Outcome(const Probe& probe, bool fast_mode) {
  Findings here = compare(probe, fast_mode);
  take(probe, here);
  if (here.is_clean()) return;

  Generator generator(4);
  for (int nudge = 0; nudge < max_nudges; ++nudge) {
    const std::unique_ptr<Probe> beside = probe_beside(probe, generator, nudge >= max_nudges / 2);
    if (!beside) continue;
    if (fails_again(*beside, here.worst)) return;
    const Findings there = compare(*beside, fast_mode);
    if (there.worst.empty()) {
      // The nudge may land on other kinks. The fast mode finds only one in each input.
      std::erase_if(here.at_kinks, [&](const auto& place) {
        const bool is_still_there =
            fast_mode ? there.by_input[place.first].kinks > 0 : there.at_kinks.contains(place);
        return !is_still_there;
      });
      if (!here.at_kinks.empty()) continue;
      fails_only_here =
          !is_right() && std::isfinite(worst[0].analytical) && std::isfinite(worst[0].numerical);
      return;
    }
    if (is_right()) {
      take(*beside, there);
      counts.kinks = 0;
      hints.push_back(fmt::format(
          "the point is at a kink, so these values are from inputs that differ by about {}%",
          100 * probe.precision.nudge));
    }
    return;
  }
  for (const auto& [input, real] : here.at_kinks) {
    Counts& own = here.by_input[input];
    own.unjudged += std::exchange(own.kinks, 0);
  }
  take(probe, here);
}

void Outcome::take(const Probe& probe, const Findings& findings) {
  counts = findings.total();
  unjudged_inputs.clear();
  for (const size_t i : probe.inputs()) {
    const Counts& own = findings.by_input[i];
    if (own.unjudged > 0 && own.agreed + own.failed + own.kinks == 0) unjudged_inputs.push_back(i);
  }
  if (findings.worst.empty() || !entries.empty()) return;
  entries = findings.worst;
  for (const JacobianEntry& entry : entries) worst.push_back(described(probe, entry));
  hints = likely_causes(probe, entries.front());
}

}  // namespace retape::detail
