#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "command_line.h"
#include "measurement.h"
#include "simulator/counts.h"
#include "workload.h"

// Measures one workload with one library. bench_compare runs it, and so can a profiler.

namespace bench {
namespace {

/// Long enough for the clock's own cost to vanish.
constexpr double shortest_sample = 200e-6;
constexpr size_t fewest_samples = 5;
/// A compiled function records again now and then, and its mean time should include that.
constexpr int64_t fewest_compiled_runs = 2048;
/// Runs that have taken so many seconds need no more samples to even out noise.
constexpr double long_enough = 3;

/// A size in /proc/self/status: "VmRSS:" is what is resident now, and "VmHWM:" its peak.
double resident_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return 1024 * std::stod(line.substr(field.size()));
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

double page_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_minflt + usage.ru_majflt);
}

double time_runs(const Job& job, int64_t runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t run = 0; run < runs; ++run) job.run();
  finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Returns how many runs make a sample.
int64_t warm_up(const Job& job, double budget) {
  int64_t runs = 1;
  for (double spent = 0;;) {
    const double seconds = time_runs(job, runs);
    spent += seconds;
    if (seconds < shortest_sample) {
      runs *= 2;
    } else if (spent >= budget) {
      return runs;
    }
  }
}

Measurement time_steadily(const Job& job, double budget) {
  const int64_t runs = warm_up(job, budget / 5);
  std::vector<double> samples;
  double spent = 0;
  const double faults_before = page_faults();
  const size_t wanted =
      std::max<size_t>(fewest_samples, job.has_replayed ? fewest_compiled_runs / runs : 0);
  while (spent < budget || (samples.size() < wanted && spent < long_enough)) {
    spent += samples.emplace_back(time_runs(job, runs));
  }
  const double faults = page_faults() - faults_before;

  std::ranges::sort(samples);
  const auto all_runs = static_cast<double>(runs * std::ssize(samples));
  return {.seconds = samples[samples.size() / 2] / static_cast<double>(runs),
          .mean_seconds = spent / all_runs,
          .faults = faults / all_runs};
}

/// The best of three new jobs, in a process whose libraries have made their plans.
double time_until_replayed(const Workload& workload) {
  double best = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    const Job job = workload.set_up();
    double spent = 0;
    for (int call = 0; call < 10; ++call) {
      const double seconds = time_runs(job, 1);
      if (job.has_replayed()) break;
      spent += seconds;
    }
    if (!job.has_replayed()) throw std::runtime_error(workload.name + " is never replayed");
    best = std::min(best, spent);
  }
  return best;
}

/// The first two runs make the optimiser's state and the libraries' plans.
Measurement count_launches(const Job& job) {
  job.run();
  job.run();
  const int64_t before = simulator::read_counts()->launches;
  job.run();
  return {.launches = static_cast<double>(simulator::read_counts()->launches - before)};
}

Measurement measure(const std::string& name, int threads, double budget) {
  const std::vector<Workload> all = workloads();
  const auto workload = std::ranges::find(all, name, &Workload::name);
  if (workload == all.end()) throw std::invalid_argument("no workload is called " + name);
  const bool is_simulated = device_name() != "cpu" && simulator::read_counts();
  if (is_simulated) setenv("RETAPE_SIMULATOR_SKIP_WORK", "1", 1);
  start_library(threads);
  const double idle_bytes = resident_bytes("VmRSS:");

  const Job job = workload->set_up();
  if (is_simulated) return count_launches(job);
  const double check = job.check();
  Measurement result = time_steadily(job, budget);
  result.flops = job.flops();
  result.check = check;
  // On a card, convolutions round to TF32, each library in an order of its own.
  result.tolerance = device_name() == "cpu" ? job.tolerance : std::max(job.tolerance, 5e-3);
  result.moved = job.moved;
  result.ops = job.ops;
  result.bytes = resident_bytes("VmHWM:") - idle_bytes;
  if (job.has_replayed && job.has_replayed()) result.first_seconds = time_until_replayed(*workload);
  return result;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bool lists = false;
  std::string name;
  int64_t threads = 2;
  double seconds = 0.1;
  cli::Flags flags(
      argv[0],
      "Measures one workload. Prints the median seconds, the flops, the check, its\n"
      "tolerance, the mean seconds, the peak bytes above the idle process's, the\n"
      "page faults a run, the bytes that it must move, its launches, the ops that it\n"
      "records and the seconds that it takes to compile. The CUDA simulator gives the\n"
      "launches alone, and nothing else does. BENCH_COMPILED=1 compiles the workload.");
  flags.add("[WORKLOAD]", name, "what to measure");
  flags.add("[THREADS]", threads, "threads for the library");
  flags.add("[SECONDS]", seconds, "length of the measurement");
  flags.add("--list", lists, "prints the names of the workloads instead");
  return flags.run(argc, argv, [&] {
    if (lists) {
      for (const bench::Workload& workload : bench::workloads()) std::cout << workload.name << '\n';
    } else if (name.empty()) {
      throw cli::UsageError("WORKLOAD or --list is required");
    } else {
      std::cout << bench::measure(name, static_cast<int>(threads), seconds) << '\n';
    }
  });
}
