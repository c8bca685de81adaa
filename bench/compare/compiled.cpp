#include <fmt/core.h>

#include <cstdlib>
#include <vector>

#include "choice.h"
#include "paths.h"
#include "reports.h"
#include "rounds.h"
#include "table.h"

// Times are means, since a median would leave out the calls that record again.

namespace bench {
namespace {

/// It shows how the cost of compiling grows, and would take libtorch too long.
constexpr std::string_view without_peers = "sim.10000";

/// Compiled, eager, libtorch and JAX.
std::vector<Command> contenders() {
  const char* jax = std::getenv("RETAPE_JAX");
  if (!jax) throw std::runtime_error("set RETAPE_JAX to a prefix with JAX, or run ./dev bench");
  return {{"env", "BENCH_COMPILED=1", in_build("bin/bench_retape")},
          {"env", "BENCH_COMPILED=0", in_build("bin/bench_retape")},
          {"env", "BENCH_COMPILED=0", in_build("bin/bench_libtorch")},
          {std::string(jax) + "/bin/python", in_source("bench/with_jax.py")}};
}

std::vector<Measurement> measure_all(const std::string& workload, const Options& options) {
  std::vector<Command> commands = contenders();
  if (workload == without_peers) commands.resize(2);
  std::vector<std::vector<Measurement>> rounds(commands.size());
  for (int round = 0; round < options.rounds; ++round) {
    for (size_t i = 0; i < commands.size(); ++i) {
      const Measurement other =
          rounds[i].emplace_back(measure_once(commands[i], workload, options));
      const Measurement compiled = rounds[0].back();
      if (i == 1 ? compiled.check == other.check : agree(compiled, other)) continue;
      throw std::runtime_error(fmt::format("the results of {} differ: {} compiled, and {} by {}",
                                           workload, compiled.check, other.check,
                                           commands[i].back()));
    }
  }
  std::vector<Measurement> all;
  for (const auto& each : rounds) all.push_back(medians(each));
  return all;
}

Table::Row times_of(const std::string& workload, const std::vector<Measurement>& all) {
  Table::Row row(8);
  row[0] = workload;
  for (size_t i = 0; i < all.size(); ++i) {
    row[1 + i] = duration(all[i].mean_seconds);
    if (i > 0) row[4 + i] = ratio(all[i].mean_seconds / all[0].mean_seconds);
  }
  return row;
}

Table::Row costs_of(const std::string& workload, const std::vector<Measurement>& all) {
  const Measurement& compiled = all[0];
  const Measurement& eager = all[1];
  return {workload,
          duration(compiled.first_seconds),
          ratio(compiled.first_seconds / eager.mean_seconds),
          all.size() > 2 ? duration(all.back().first_seconds) : "",
          mebibytes(compiled.bytes),
          ratio(compiled.bytes / eager.bytes)};
}

}  // namespace

void report_compiled(const Options& options) {
  const auto workloads = choose(
      {"sim.1000", std::string(without_peers), "small.chain", "small.mlp", "step.cell", "step.cnn",
       "step.resnet", "step.pinn", "step.mlp", "step.gpt", "policy", "policy.jacobian"},
      is_original, options);
  std::vector<Table::Row> costs;
  {
    const Table table({"Workload", "Compiled", "Eager", "libtorch", "jax.jit", "Times eager",
                       "Times libtorch", "Times jax.jit"},
                      options);
    for (const std::string& workload : workloads) {
      const std::vector<Measurement> all = measure_all(workload, options);
      table.add(times_of(workload, all));
      costs.push_back(costs_of(workload, all));
    }
  }
  const Table table({"Cost of compiling", "Until replayed", "In eager calls", "jax.jit",
                     "Peak memory", "Over eager's"},
                    options);
  for (const Table::Row& row : costs) table.add(row);
}

}  // namespace bench
