#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "paths.h"
#include "reports.h"
#include "rounds.h"
#include "scratch.h"
#include "table.h"

// What each library costs a program that does next to nothing.

namespace bench {
namespace {

/// five_lines.cpp, built against one library.
class Program {
 public:
  Program(const std::string& library, const Scratch& scratch) : path_(scratch.path(library)) {
    const std::string flags = "@" + in_build("bench/" + library + ".flags");
    const std::string object = path_ + ".o";
    // The compiler may be a link to ccache, and a cache hit would not time the compilation.
    compile_seconds_ = run({"env", "CCACHE_DISABLE=1", compiler, "-std=c++20", "-O2", "-w", flags,
                            "-c", in_source("bench/five_lines.cpp"), "-o", object})
                           .seconds;
    run({compiler, object, flags, "-o", path_});
    output_ = run({path_}).output;  // which also brings the libraries into the page cache
  }

  void time_a_run() {
    const Finished finished = run({path_});
    seconds_.push_back(finished.seconds);
    bytes_.push_back(finished.peak_bytes);
  }

  const std::string& output() const { return output_; }
  double compile_seconds() const { return compile_seconds_; }
  double run_seconds() const { return median(seconds_); }
  double peak_bytes() const { return median(bytes_); }

 private:
  std::string path_;
  std::string output_;
  double compile_seconds_ = 0;
  std::vector<double> seconds_;
  std::vector<double> bytes_;
};

double stripped_megabytes(const std::vector<std::string>& libraries, const Scratch& scratch) {
  const std::string stripped = scratch.path("stripped");
  double bytes = 0;
  for (const std::string& library : libraries) {
    run({"strip", "-o", stripped, library});
    bytes += static_cast<double>(std::filesystem::file_size(stripped));
  }
  return bytes / 1e6;
}

Table::Row row(const std::string& name, std::string (*text)(double), double ours, double theirs) {
  return {name, text(ours), text(theirs), ratio(theirs / ours)};
}

Table::Row size_row(const Scratch& scratch) {
  const double ours =
      stripped_megabytes({in_build("lib/libretape.so"), in_build("lib/libretape_cpu.so")}, scratch);
  const double theirs =
      stripped_megabytes({in_pytorch("lib/libtorch_cpu.so"), in_pytorch("lib/libc10.so")}, scratch);
  return {"Libraries, stripped", fmt::format("{:.1f} MB", ours), fmt::format("{:.0f} MB", theirs),
          ratio(theirs / ours)};
}

}  // namespace

void report_lightness(const Options& options) {
  const Table table({"Lightness", "retape", "libtorch", "Times less"}, options);
  const Scratch scratch;
  Program ours("retape", scratch);
  Program theirs("libtorch", scratch);
  if (ours.output() != theirs.output()) {
    throw std::runtime_error(
        fmt::format("five_lines.cpp prints with retape\n{}and with libtorch\n{}", ours.output(),
                    theirs.output()));
  }
  for (int round = 0; round < options.rounds; ++round) {
    ours.time_a_run();
    theirs.time_a_run();
  }
  table.add(
      row("Compiling five lines", duration, ours.compile_seconds(), theirs.compile_seconds()));
  table.add(row("Running them", duration, ours.run_seconds(), theirs.run_seconds()));
  table.add(row("Their peak memory", mebibytes, ours.peak_bytes(), theirs.peak_bytes()));
  table.add(size_row(scratch));
}

}  // namespace bench
