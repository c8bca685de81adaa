#include <stdexcept>

#include "paths.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

namespace bench {
namespace {

/// Prints both times and the ratio of the second to the first. Returns whether anything ran.
bool compare(const std::vector<std::string>& headings, const std::vector<std::string>& workloads,
             const Programs& programs, const Options& options) {
  const Table table(headings, options);
  bool has_run = false;
  for (const std::string& workload : workloads) {
    if (!options.passes_filters(workload)) continue;
    Rounds rounds(workload, programs);
    for (int round = 0; round < options.rounds; ++round) rounds.add(options);
    table.add({workload, duration(rounds.ours().seconds), duration(rounds.theirs().seconds),
               ratio(rounds.times_faster())});
    has_run = true;
  }
  return has_run;
}

}  // namespace

void report_transforms(const Options& options) {
  const bool has_mapped = compare({"From Python", "retape", "torch.func", "Times faster"},
                                  {"per_sample", "laplacian"}, python_programs(), options);
  const std::string program = in_build("bin/bench_retape");
  const bool has_tangents =
      compare({"Forward pass of", "Alone", "With jvp", "Times as long"},
              {"policy", "small.mlp", "step.pinn", "step.mlp", "step.cnn", "step.resnet",
               "step.gpt", "step.cell", "step.lstm"},
              {{"env", "BENCH_TANGENT=0", program}, {"env", "BENCH_TANGENT=1", program}}, options);
  if (!has_mapped && !has_tangents) {
    throw std::invalid_argument("no workload of --transforms matches the filters");
  }
}

}  // namespace bench
