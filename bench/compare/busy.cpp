#include <algorithm>
#include <stop_token>
#include <thread>

#include "choice.h"
#include "cores.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

// How much a step slows down when it shares a core. The times are means, since most steps may run
// at full speed while a few wait out the scheduler's whole slice.

namespace bench {
namespace {

/// Long enough to span many of the scheduler's time slices.
constexpr double shortest_measurement = 0.5;

void keep_one_core_busy(const std::stop_token& stop) {
  const OnFirstCores one(1);
  while (!stop.stop_requested()) {
  }
}

}  // namespace

void report_busy(const Options& given) {
  Options options = given;
  options.seconds = std::max(options.seconds, shortest_measurement);
  const std::vector<std::string> steps = choose(workload_names(), is_step, options);
  // Otherwise the step would move to an idle core.
  const OnFirstCores cores(options.threads);

  const Table table(
      {"With one core busy", "retape", "libtorch", "Times slower", "libtorch, times slower"},
      options);
  for (const std::string& step : steps) {
    Rounds alone(step);
    Rounds disturbed(step);
    for (int round = 0; round < options.rounds; ++round) {
      alone.add(options);
      const std::jthread rival(keep_one_core_busy);
      disturbed.add(options);
    }
    const double ours = disturbed.ours().mean_seconds;
    const double theirs = disturbed.theirs().mean_seconds;
    const double slowdown = ours / alone.ours().mean_seconds;
    table.add({step, duration(ours), duration(theirs), ratio(slowdown),
               ratio(theirs / alone.theirs().mean_seconds)});
  }
}

}  // namespace bench
