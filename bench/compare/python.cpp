#include "choice.h"
#include "paths.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

namespace bench {
namespace {

Command python_with(const std::string& library) {
  return {"env", "PYTHONPATH=" + in_build("python"), in_pytorch("bin/python"),
          in_source("bench/from_python.py"), library};
}

}  // namespace

void report_python(const Options& options) {
  const auto workloads = choose({"small.chain", "small.mlp"}, is_original, options);
  const Table table({"From Python", "retape", "PyTorch", "Times faster"}, options);
  for (const std::string& workload : workloads) {
    Rounds rounds(workload, {python_with("retape"), python_with("torch")});
    for (int round = 0; round < options.rounds; ++round) rounds.add(options);
    table.add({workload, duration(rounds.ours().seconds), duration(rounds.theirs().seconds),
               ratio(rounds.times_faster())});
  }
}

}  // namespace bench
