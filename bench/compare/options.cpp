#include "options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

namespace bench {

const char* const usage = R"(usage: ./dev bench [REPORT...] [OPTION...] [FILTER...]
       ./dev bench --distributed [--help]

Measures retape beside libtorch, and fails if their results differ. A missed target is only marked.
With filters, it runs the workloads whose names contain one of them.

Reports. The default is --speed, and --lightness too on the CPU without filters.
  --speed        each workload's time, and each step's memory and page faults
  --lightness    compiling and running a five-line program, and the libraries' size
  --variants     the steps with odd and tenfold sizes, channels_last and bfloat16
  --growth       how the time of indexing loops, optimiser groups, lists and loaders grows with size
  --busy         the steps while another process is busy on one of the cores
  --python       small.chain and small.mlp from Python, beside PyTorch
  --clean-build  the time to build the library, the CPU plugin and the tests

Options
  --device D     cpu, or cuda with a libtorch that has it (default: cpu)
  --threads N    threads for each library (default: 2)
  --isa I        cap both libraries at baseline, avx2 or avx512
  --rounds N     measurements of each workload with each library (default: 5)
  --seconds S    length of one measurement (default: 0.1)
  --markdown     print the tables as Markdown
  --chart FILE   draw the ratios of --speed in an SVG file
)";

namespace {

constexpr std::array<std::string_view, 7> report_flags = {
    "--speed", "--lightness", "--variants", "--growth", "--busy", "--python", "--clean-build"};

/// What each library calls an instruction set. oneDNN and MKL go no lower than SSE4.
struct IsaNames {
  const char* retape;
  const char* onednn;
  const char* aten;
  const char* mkl;
};

constexpr std::array isas = {IsaNames{"baseline", "SSE41", "default", "SSE4_2"},
                             IsaNames{"avx2", "AVX2", "avx2", "AVX2"},
                             IsaNames{"avx512", "AVX512_CORE", "avx512", "AVX512"}};

const IsaNames& names_of(const std::string& isa) {
  const auto* names = std::ranges::find(isas, isa, &IsaNames::retape);
  if (names == isas.end()) throw std::invalid_argument("--isa takes baseline, avx2 or avx512");
  return *names;
}

/// ATen would take the cap as an order, and crash.
void check_processor_has(const std::string& isa) {
#ifdef __x86_64__
  if (isa == "baseline" || (isa == "avx2" && __builtin_cpu_supports("avx2")) ||
      (isa == "avx512" && __builtin_cpu_supports("avx512bw"))) {
    return;
  }
#endif
  throw std::invalid_argument("this processor cannot run --isa " + isa);
}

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

void choose_default_reports(Options& options) {
  options.reports = {"--speed"};
  if (options.filters.empty() && options.device == "cpu") {
    options.reports.emplace_back("--lightness");
  }
}

void check(const Options& options) {
  if (options.device != "cpu" && options.device != "cuda") {
    throw std::invalid_argument("--device takes cpu or cuda");
  }
  if (options.device != "cpu" && (options.asks_for("--python") || options.asks_for("--growth"))) {
    throw std::invalid_argument("--python and --growth run on the CPU only");
  }
  if (!options.chart.empty() && !options.asks_for("--speed")) {
    throw std::invalid_argument("--chart needs --speed");
  }
}

}  // namespace

bool Options::asks_for(std::string_view report) const {
  return std::ranges::count(reports, report) > 0;
}

bool Options::passes_filters(std::string_view workload) const {
  const auto matches = [&](const std::string& filter) {
    return workload.find(filter) != workload.npos;
  };
  return filters.empty() || std::ranges::any_of(filters, matches);
}

Options parse(const std::vector<std::string>& arguments) {
  Options options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const auto value = [&] {
      if (++i == arguments.size()) throw std::invalid_argument(argument + " needs a value");
      return arguments[i];
    };
    if (std::ranges::count(report_flags, argument) > 0) {
      options.reports.push_back(argument);
    } else if (argument == "--device") {
      options.device = value();
    } else if (argument == "--threads") {
      options.threads = positive_number<int>(argument, value());
    } else if (argument == "--isa") {
      options.isa = names_of(value()).retape;
      check_processor_has(options.isa);
    } else if (argument == "--rounds") {
      options.rounds = positive_number<int>(argument, value());
    } else if (argument == "--seconds") {
      options.seconds = positive_number<double>(argument, value());
    } else if (argument == "--markdown") {
      options.markdown = true;
    } else if (argument == "--chart") {
      options.chart = value();
    } else if (argument.starts_with('-')) {
      throw std::invalid_argument(fmt::format("unknown option {}; try --help", argument));
    } else {
      options.filters.push_back(argument);
    }
  }
  if (options.reports.empty()) choose_default_reports(options);
  check(options);
  return options;
}

void set_environment(const Options& options) {
  setenv("BENCH_DEVICE", options.device.c_str(), 1);
  if (options.isa.empty()) return;
  const IsaNames& names = names_of(options.isa);
  setenv("RETAPE_CPU_ISA", names.retape, 1);
  setenv("ONEDNN_MAX_CPU_ISA", names.onednn, 1);
  setenv("ATEN_CPU_CAPABILITY", names.aten, 1);
  setenv("MKL_ENABLE_INSTRUCTIONS", names.mkl, 1);
}

}  // namespace bench
