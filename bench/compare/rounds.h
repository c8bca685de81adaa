#pragma once

#include <string>
#include <vector>

#include "measurement.h"
#include "options.h"
#include "process.h"

// The libraries are measured in alternation, so that a machine's changing speed touches both alike.
// Each measurement is a process of its own: idle OpenMP threads spin, and would take a core from
// the other library.

namespace bench {

/// Two commands that take a workload, a thread count and a time, and print a Measurement.
struct Programs {
  Command ours;
  Command theirs;
};

Programs cpp_programs();
/// retape and PyTorch, from Python.
Programs python_programs();

/// The names of all workloads and their variants.
std::vector<std::string> workload_names();

double median(std::vector<double> values);
Measurement medians(const std::vector<Measurement>& rounds);

/// Throws if the command fails.
Measurement measure_once(Command command, const std::string& workload, const Options& options);

/// Whether the two results are the same, within the tolerance.
bool agree(const Measurement& ours, const Measurement& theirs);

/// The measurements of one workload, with both libraries.
class Rounds {
 public:
  explicit Rounds(std::string workload, Programs programs = cpp_programs());

  /// Measures once with each library, and throws if their results differ.
  void add(const Options& options);

  const std::string& workload() const { return workload_; }
  /// The medians so far.
  Measurement ours() const;
  Measurement theirs() const;
  double times_faster() const { return theirs().seconds / ours().seconds; }

 private:
  std::string workload_;
  Programs programs_;
  std::vector<Measurement> ours_;
  std::vector<Measurement> theirs_;
};

}  // namespace bench
