#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "peak.h"
#include "workload.h"

// Runs bench_retape and bench_libtorch in alternation, so that a machine's changing speed touches
// both alike. Each measurement is a process of its own: idle OpenMP threads spin, and would take
// a core from the other library.

namespace bench {
namespace {

constexpr const char* usage =
    R"(usage: ./dev bench [--device D] [--threads N] [--rounds N] [--seconds S] [FILTER...]

Times retape beside libtorch, and fails if their results differ.

  FILTER       run the workloads whose names contain one of these (default: all)
  --device D   cpu, or cuda with a libtorch that has it (default: cpu)
  --threads N  threads for each library (default: 2)
  --rounds N   measurements of each workload with each library (default: 5)
  --seconds S  length of one measurement (default: 0.25)
)";

struct Options {
  int threads = 2;
  int rounds = 5;
  double seconds = 0.25;
  std::vector<std::string> filters;
};

template <class T>
T positive_number(std::string_view option, std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !(value > 0 && value <= 1000)) {
    throw std::invalid_argument(
        fmt::format("{} takes a number above 0 and up to 1000, not '{}'", option, text));
  }
  return value;
}

Options parse(const std::vector<std::string>& arguments) {
  Options options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const auto value = [&] { return ++i < arguments.size() ? arguments[i] : std::string(); };
    if (argument == "--threads") {
      options.threads = positive_number<int>(argument, value());
    } else if (argument == "--device") {
      const std::string device = value();
      if (device != "cpu" && device != "cuda")
        throw std::invalid_argument("--device takes cpu or cuda");
      setenv("BENCH_DEVICE", device.c_str(), 1);
    } else if (argument == "--rounds") {
      options.rounds = positive_number<int>(argument, value());
    } else if (argument == "--seconds") {
      options.seconds = positive_number<double>(argument, value());
    } else if (argument.starts_with('-')) {
      throw std::invalid_argument(fmt::format("unknown option {}; try --help", argument));
    } else {
      options.filters.push_back(argument);
    }
  }
  return options;
}

/// What a program in the working directory prints.
std::istringstream output_of(const std::string& command) {
  FILE* pipe = popen(("./" + command).c_str(), "r");
  std::string output;
  for (int letter = 0; pipe && (letter = std::fgetc(pipe)) != EOF;) {
    output += static_cast<char>(letter);
  }
  if (!pipe || pclose(pipe) != 0) throw std::runtime_error(command + " failed");
  return std::istringstream(output);
}

std::vector<std::string> chosen_workloads(const std::vector<std::string>& filters) {
  std::vector<std::string> chosen;
  std::string all;
  std::istringstream names = output_of("bench_retape --list");
  for (std::string name; names >> name; all += " " + name) {
    const auto matches = [&](const std::string& filter) { return name.find(filter) != name.npos; };
    if (filters.empty() || std::ranges::any_of(filters, matches)) chosen.push_back(name);
  }
  if (chosen.empty()) throw std::invalid_argument("no workload matches; there are" + all);
  return chosen;
}

struct Measurement {
  double seconds = 0;
  double flops = 0;
  double check = 0;
  double tolerance = 0;
};

Measurement measure(std::string_view library, const std::string& name, const Options& options) {
  const std::string command =
      fmt::format("bench_{} {} {} {}", library, name, options.threads, options.seconds);
  std::istringstream output = output_of(command);
  Measurement result;
  if (!(output >> result.seconds >> result.flops >> result.check >> result.tolerance)) {
    throw std::runtime_error(fmt::format("{} printed no finite result: {}", command, output.str()));
  }
  return result;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string duration(double seconds) {
  if (seconds < 0.9995e-6) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return fmt::format("{:.3g} ms", seconds * 1e3);
}

void print_row(std::string_view name, std::string_view ours, std::string_view theirs,
               std::string_view ratio, std::string_view share, std::string_view check) {
  fmt::print("{:<18}{:>10}{:>10}{:>14}{:>21}  {}\n", name, ours, theirs, ratio, share, check);
  std::fflush(stdout);
}

struct Outcome {
  double ratio;
  bool agrees;
};

Outcome compare(const std::string& name, const Options& options) {
  std::vector<double> our_times;
  std::vector<double> their_times;
  std::vector<double> peaks;
  Measurement ours;
  Measurement theirs;
  bool agrees = true;
  for (int round = 0; round < options.rounds && agrees; ++round) {
    ours = measure("retape", name, options);
    if (ours.flops > 0 && device_name() == "cpu") peaks.push_back(measure_peak(options.threads));
    theirs = measure("libtorch", name, options);
    our_times.push_back(ours.seconds);
    their_times.push_back(theirs.seconds);
    agrees = std::abs(ours.check - theirs.check) <= ours.tolerance * std::abs(theirs.check);
  }

  const double seconds = median(our_times);
  const double ratio = median(their_times) / seconds;
  std::string share;
  if (!peaks.empty()) {
    const double peak = median(peaks);
    share = fmt::format("{:.0f}% of {:.0f} GFLOP/s", 100 * ours.flops / seconds / peak, peak / 1e9);
  }
  print_row(
      name, duration(seconds), duration(median(their_times)), fmt::format("{:.2f}", ratio), share,
      fmt::format("{:.5g} {} {:.5g}", ours.check, agrees ? "~" : "DIFFERS FROM", theirs.check));
  return {ratio, agrees};
}

bool compare_all(const Options& options) {
  const std::vector<std::string> names = chosen_workloads(options.filters);
  print_row("workload", "retape", "libtorch", "times faster", "share of FMA peak", "check");
  bool all_agree = true;
  double log_ratios = 0;
  int kernels = 0;
  for (const std::string& name : names) {
    const auto [ratio, agrees] = compare(name, options);
    all_agree = all_agree && agrees;
    if (name.starts_with("kernel.")) {
      log_ratios += std::log(ratio);
      ++kernels;
    }
  }
  if (kernels > 1) {
    fmt::print("geometric mean of {} kernels: {:.2f}\n", kernels, std::exp(log_ratios / kernels));
  }
  return all_agree;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (std::ranges::count(arguments, "--help") > 0) {
    std::fputs(bench::usage, stdout);
    return 0;
  }
  const bench::Options options = bench::parse(arguments);
  std::filesystem::current_path(std::filesystem::read_symlink("/proc/self/exe").parent_path());
  return bench::compare_all(options) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
