#include "choice.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

namespace bench {

void report_python(const Options& options) {
  const auto workloads = choose({"small.chain", "small.mlp"}, is_original, options);
  const Table table({"From Python", "retape", "PyTorch", "Times faster"}, options);
  for (const std::string& workload : workloads) {
    Rounds rounds(workload, python_programs());
    for (int round = 0; round < options.rounds; ++round) rounds.add(options);
    table.add({workload, duration(rounds.ours().seconds), duration(rounds.theirs().seconds),
               ratio(rounds.times_faster())});
  }
}

}  // namespace bench
