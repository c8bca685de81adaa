#include "options.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "simulator/counts.h"

namespace bench {
namespace {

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

/// ATen does not treat its setting as a cap: it uses those instructions, and crashes without them.
bool processor_has([[maybe_unused]] const std::string& isa) {
#ifdef __x86_64__
  return isa == "baseline" || (isa == "avx2" && __builtin_cpu_supports("avx2")) ||
         (isa == "avx512" && __builtin_cpu_supports("avx512bw"));
#else
  return false;
#endif
}

}  // namespace

void Options::add_to(cli::Flags& flags) {
  flags.add("[FILTER...]", filters, "runs only the workloads whose names contain one of these");
  flags.add_choice("--device cpu|cuda", device, "cuda needs a libtorch that has it");
  flags.add("--threads N", threads, "threads for each library", 1, 1000);
  flags.add_choice("--isa baseline|avx2|avx512", isa, "caps both libraries' instruction set");
  flags.add("--rounds N", rounds, "measurements of each workload with each library", 1, 1000);
  flags.add("--seconds S", seconds, "length of one measurement");
  flags.add("--limit S", limit, "seconds after which --card and --launches give a process up");
  flags.add("--markdown", markdown, "prints the tables as Markdown");
  flags.add("--chart FILE", chart, "draws the ratios of --speed in an SVG file");

  flags.start_group(
      "Reports (default: --card on a card; else --speed, and without filters --lightness)");
  flags.add("--speed", reports.speed,
            "each workload's time, and each step's memory and page faults");
  flags.add("--compiled", reports.compiled,
            "rt::compile beside eager, libtorch and jax.jit, and what compiling costs");
  flags.add("--card", reports.card,
            "on a card: the steps, eager and as graphs, and ops that fill it");
  flags.add("--launches", reports.launches, "the launches of those, counted on the CUDA simulator");
  flags.add("--lightness", reports.lightness,
            "compiling and running a five-line program, and the libraries' size");
  flags.add("--variants", reports.variants,
            "the steps with odd and tenfold sizes, channels_last and bfloat16");
  flags.add("--growth", reports.growth,
            "how the time of indexing loops, optimiser groups, lists and loaders grows");
  flags.add("--busy", reports.busy, "the steps while another process is busy on one of the cores");
  flags.add("--python", reports.python, "small.chain and small.mlp from Python, beside PyTorch");
  flags.add("--transforms", reports.transforms,
            "vmap from Python beside torch.func, and the cost of jvp over its function");
  flags.add("--clean-build", reports.clean_build,
            "the time to build the library, the CPU plugin and the tests");
}

void Options::validate() {
  if (reports.card || reports.launches) device = "cuda";
  const bool is_simulated = device == "cuda" && simulator::read_counts();
  if (reports == Reports()) {
    reports.speed = device == "cpu";
    reports.card = !reports.speed && !is_simulated;
    reports.launches = is_simulated;
    reports.lightness = reports.speed && filters.empty();
  }
  if (reports.launches && !is_simulated) throw cli::UsageError("--launches needs the simulator");
  if (is_simulated && reports != Reports{.launches = true}) {
    throw cli::UsageError("the simulator has no times; try --launches");
  }
  if (seconds == 0 || seconds > 1000) {
    throw cli::UsageError("--seconds takes a number above 0 and up to 1000");
  }
  if (!isa.empty() && !processor_has(isa)) {
    throw cli::UsageError("this processor cannot run --isa " + isa);
  }
  if (device != "cpu" &&
      (reports.python || reports.growth || reports.compiled || reports.transforms)) {
    throw cli::UsageError("--python, --growth, --transforms and --compiled run on the CPU only");
  }
  if (!chart.empty() && !reports.speed) throw cli::UsageError("--chart needs --speed");
}

bool Options::passes_filters(std::string_view workload) const {
  const auto matches = [&](const std::string& filter) {
    return workload.find(filter) != workload.npos;
  };
  return filters.empty() || std::ranges::any_of(filters, matches);
}

void set_environment(const Options& options) {
  setenv("BENCH_DEVICE", options.device.c_str(), 1);
  if (options.isa.empty()) return;
  const IsaNames& names = *std::ranges::find(isas, options.isa, &IsaNames::retape);
  setenv("RETAPE_CPU_ISA", names.retape, 1);
  setenv("ONEDNN_MAX_CPU_ISA", names.onednn, 1);
  setenv("ATEN_CPU_CAPABILITY", names.aten, 1);
  setenv("MKL_ENABLE_INSTRUCTIONS", names.mkl, 1);
}

}  // namespace bench
