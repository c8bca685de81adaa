#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "chart.h"
#include "choice.h"
#include "peak.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

namespace bench {
namespace {

struct Result {
  Rounds rounds;
  double peak = 0;  ///< the machine's FLOP/s in the same rounds; zero without products
};

Result measure(const std::string& workload, const Options& options) {
  Rounds rounds(workload);
  std::vector<double> peaks;
  for (int round = 0; round < options.rounds; ++round) {
    rounds.add(options);
    const bool has_share = rounds.ours().flops > 0 && options.device == "cpu";
    peaks.push_back(has_share ? measure_peak(options.threads, options.isa) : 0);
  }
  return {rounds, median(peaks)};
}

Table::Row row_of(const Result& result) {
  const auto& [rounds, peak] = result;
  const Measurement ours = rounds.ours();
  Table::Row row = {rounds.workload(), duration(ours.seconds), duration(rounds.theirs().seconds),
                    ratio(rounds.times_faster())};
  if (peak > 0) {
    const double percent = 100 * ours.flops / ours.seconds / peak;
    row.push_back(fmt::format("{:.0f}% of {:.0f}", percent, peak / 1e9));
  }
  return row;
}

/// Zero for fewer than two kernels.
double mean_of_kernels(const std::vector<Rounds>& all) {
  double logs = 0;
  int kernels = 0;
  for (const Rounds& rounds : all) {
    if (!rounds.workload().starts_with("kernel.")) continue;
    logs += std::log(rounds.times_faster());
    ++kernels;
  }
  return kernels > 1 ? std::exp(logs / kernels) : 0;
}

std::vector<Rounds> report_times(const Options& options) {
  const std::vector<std::string> workloads = choose(workload_names(), is_original, options);
  const Table table({"Workload", "retape", "libtorch", "Times faster", "Share of peak GFLOP/s"},
                    options);
  std::vector<Rounds> all;
  for (const std::string& workload : workloads) {
    const Result result = measure(workload, options);
    table.add(row_of(result));
    all.push_back(result.rounds);
  }
  if (const double mean = mean_of_kernels(all); mean > 0) {
    table.add({"kernels, geometric mean", "", "", ratio(mean)});
  }
  return all;
}

void report_memory(std::vector<Rounds> steps, const Options& options) {
  std::erase_if(steps, [](const Rounds& rounds) { return !is_step(rounds.workload()); });
  if (steps.empty()) return;
  const Table table({"Peak memory above idle", "retape", "libtorch", "Times less", "Faults, retape",
                     "Faults, libtorch"},
                    options);
  for (const Rounds& rounds : steps) {
    const Measurement ours = rounds.ours();
    const Measurement theirs = rounds.theirs();
    const double times_less = theirs.bytes / ours.bytes;
    table.add({rounds.workload(), mebibytes(ours.bytes), mebibytes(theirs.bytes), ratio(times_less),
               fmt::format("{:.1f}", ours.faults), fmt::format("{:.1f}", theirs.faults)});
  }
}

void report_tapes(std::vector<Rounds> tapes, const Options& options) {
  std::erase_if(tapes, [](const Rounds& rounds) { return rounds.ours().ops == 0; });
  if (tapes.empty()) return;
  const Table table({"A recorded op", "retape", "libtorch", "Bytes, retape", "Bytes, libtorch"},
                    options);
  for (const Rounds& rounds : tapes) {
    const Measurement ours = rounds.ours();
    const Measurement theirs = rounds.theirs();
    table.add({rounds.workload(), duration(ours.seconds / ours.ops),
               duration(theirs.seconds / ours.ops), fmt::format("{:.0f}", ours.bytes / ours.ops),
               fmt::format("{:.0f}", theirs.bytes / ours.ops)});
  }
}

std::vector<Bar> bars_of(const std::vector<Rounds>& all) {
  std::vector<Bar> bars;
  for (const Rounds& rounds : all) {
    bars.push_back({rounds.workload(), rounds.times_faster()});
  }
  return bars;
}

}  // namespace

void report_speed(const Options& options) {
  const std::vector<Rounds> all = report_times(options);
  if (options.device == "cpu") {
    report_memory(all, options);
    report_tapes(all, options);
  }
  if (!options.chart.empty()) write_chart(bars_of(all), options.chart);
}

}  // namespace bench
