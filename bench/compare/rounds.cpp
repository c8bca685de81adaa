#include "rounds.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "paths.h"

namespace bench {

Measurement measure_once(Command command, const std::string& workload, const Options& options) {
  command.insert(command.end(),
                 {workload, std::to_string(options.threads), fmt::format("{}", options.seconds)});
  std::istringstream output(run(command).output);
  Measurement result;
  if (!(output >> result)) {
    throw std::runtime_error(fmt::format("{} has no finite result: {}", workload, output.str()));
  }
  return result;
}

Measurement medians(const std::vector<Measurement>& rounds) {
  Measurement result = rounds.front();
  for (const auto field : {&Measurement::seconds, &Measurement::mean_seconds, &Measurement::bytes,
                           &Measurement::faults, &Measurement::first_seconds}) {
    std::vector<double> values;
    for (const Measurement& round : rounds) values.push_back(round.*field);
    result.*field = median(values);
  }
  return result;
}

bool agree(const Measurement& ours, const Measurement& theirs) {
  return std::abs(ours.check - theirs.check) <= ours.tolerance * std::abs(theirs.check);
}

Programs cpp_programs() {
  return {{in_build("bin/bench_retape")}, {in_build("bin/bench_libtorch")}};
}

Programs python_programs() {
  const auto with = [](const char* library) -> Command {
    return {"env", "PYTHONPATH=" + in_build("python"), in_pytorch("bin/python"),
            in_source("bench/from_python.py"), library};
  };
  return {with("retape"), with("torch")};
}

std::vector<std::string> workload_names() {
  std::istringstream output(run({cpp_programs().ours[0], "--list"}).output);
  std::vector<std::string> names;
  for (std::string name; output >> name;) names.push_back(name);
  return names;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Rounds::Rounds(std::string workload, Programs programs)
    : workload_(std::move(workload)), programs_(std::move(programs)) {}

void Rounds::add(const Options& options) {
  const Measurement ours = ours_.emplace_back(measure_once(programs_.ours, workload_, options));
  const Measurement theirs =
      theirs_.emplace_back(measure_once(programs_.theirs, workload_, options));
  if (!agree(ours, theirs)) {
    throw std::runtime_error(fmt::format("the results of {} differ: retape has {} and its peer {}",
                                         workload_, ours.check, theirs.check));
  }
}

Measurement Rounds::ours() const { return medians(ours_); }
Measurement Rounds::theirs() const { return medians(theirs_); }

}  // namespace bench
