#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "workload.h"

// Times one workload with one library. bench_compare runs it, and so can a profiler.

namespace bench {
namespace {

/// Long enough for the clock's own cost to vanish.
constexpr double shortest_sample = 200e-6;
constexpr size_t fewest_samples = 5;

double time_runs(const Job& job, int64_t runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t run = 0; run < runs; ++run) job.run();
  finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_seconds(const Job& job, double budget) {
  for (double warming = 0; warming < budget / 5;) warming += time_runs(job, 1);
  int64_t runs = 1;
  while (time_runs(job, runs) < shortest_sample) runs *= 2;

  std::vector<double> samples;
  for (double spent = 0; spent < budget || samples.size() < fewest_samples;) {
    spent += samples.emplace_back(time_runs(job, runs));
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / static_cast<double>(runs);
}

void measure(const std::string& name, int threads, double budget) {
  const std::vector<Workload> all = workloads();
  const auto workload = std::ranges::find(all, name, &Workload::name);
  if (workload == all.end()) throw std::invalid_argument("no workload is called " + name);
  use_threads(threads);
  const Job job = workload->set_up();
  const double check = job.check();
  const double seconds = median_seconds(job, budget);
  std::cout.precision(9);
  std::cout << seconds << ' ' << job.flops() << ' ' << check << ' ' << job.tolerance << '\n';
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--list") {
    for (const bench::Workload& workload : bench::workloads()) std::cout << workload.name << '\n';
  } else if (arguments.size() == 3) {
    bench::measure(arguments[0], std::stoi(arguments[1]), std::stod(arguments[2]));
  } else {
    std::cerr << "usage: " << argv[0] << " --list | WORKLOAD THREADS SECONDS\n"
              << "Prints the median seconds, the flops, the check and its tolerance.\n";
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
