#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "options.h"
#include "reports.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (std::ranges::count(arguments, "--help") > 0) {
    std::fputs(bench::usage, stdout);
    return 0;
  }
  const bench::Options options = bench::parse(arguments);
  bench::set_environment(options);
  if (options.asks_for("--speed")) bench::report_speed(options);
  if (options.asks_for("--lightness")) bench::report_lightness(options);
  if (options.asks_for("--variants")) bench::report_variants(options);
  if (options.asks_for("--growth")) bench::report_growth(options);
  if (options.asks_for("--busy")) bench::report_busy(options);
  if (options.asks_for("--python")) bench::report_python(options);
  if (options.asks_for("--clean-build")) bench::report_clean_build(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}
