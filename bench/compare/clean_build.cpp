#include <fmt/core.h>

#include "cores.h"
#include "paths.h"
#include "process.h"
#include "reports.h"
#include "scratch.h"
#include "table.h"

namespace bench {

void report_clean_build(const Options& options) {
  const Table table({"Clean build", "Cores", "Time"}, options);
  const OnFirstCores cores(options.threads);
  const Scratch scratch;
  const std::string folder = scratch.path("build");
  const std::string jobs = std::to_string(options.threads);

  const Finished configured =
      run({"cmake", "-S", in_source(""), "--preset", "release", "-B", folder,
           "-DRETAPE_BUILD_CUDA=OFF", "-DRETAPE_BUILD_EXAMPLES=OFF"});
  const Finished built =
      run({"env", "CCACHE_DISABLE=1", "cmake", "--build", folder, "--parallel", jobs});
  const double minutes = (configured.seconds + built.seconds) / 60;
  table.add({"Library, CPU plugin, tests", jobs, fmt::format("{:.1f} min", minutes)});
}

}  // namespace bench
