#include <algorithm>
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "paths.h"
#include "process.h"
#include "reports.h"
#include "table.h"

// How the time of a job grows when it is ten times as large.

namespace bench {
namespace {

/// Runs a job in a process of its own. The seconds are those of the job alone.
Finished run_job(Command command, const std::string& job, int64_t size) {
  command.insert(command.end(), {job, std::to_string(size)});
  Finished finished = run(command);
  finished.seconds = std::stod(finished.output);
  return finished;
}

Finished median(std::vector<Finished> rounds) {
  std::ranges::sort(rounds, {}, &Finished::seconds);
  return rounds[rounds.size() / 2];
}

}  // namespace

void report_growth(const Options& options) {
  const Table table(
      {"Job at ten times the size", "Size", "Time", "Tenfold", "Time grows", "Peak memory"},
      options);
  const Command in_cpp = {in_build("bin/bench_growth")};
  const Command in_python = {"env", "PYTHONPATH=" + in_build("python"), in_pytorch("bin/python"),
                             in_source("bench/growth.py")};
  bool has_run = false;
  for (const Command& program : {in_cpp, in_python}) {
    std::istringstream jobs(run(program).output);
    std::string job;
    for (int64_t size = 0; jobs >> job >> size;) {
      if (!options.passes_filters(job)) continue;
      std::vector<Finished> small;
      std::vector<Finished> large;
      for (int round = 0; round < options.rounds; ++round) {
        small.push_back(run_job(program, job, size));
        large.push_back(run_job(program, job, 10 * size));
      }
      const Finished once = median(small);
      const Finished tenfold = median(large);
      table.add({job, std::to_string(size), duration(once.seconds), duration(tenfold.seconds),
                 ratio(tenfold.seconds / once.seconds), mebibytes(tenfold.peak_bytes)});
      has_run = true;
    }
  }
  if (!has_run) throw std::invalid_argument("no job of --growth matches the filters");
}

}  // namespace bench
