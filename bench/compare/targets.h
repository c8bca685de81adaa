#pragma once

#include <string_view>

#include "options.h"

// What retape is meant to reach. Zero stands for no target.

namespace bench::targets {

struct Speed {
  std::string_view workload;
  double times_faster = 0;
  double percent_of_peak = 0;
};

inline constexpr Speed on_two_threads[] = {
    {"small.add", 8},           {"small.chain", 12},  {"small.mlp", 5},        {"step.mlp", 2, 55},
    {"step.cnn", 2, 40},        {"step.resnet", 1.7}, {"step.gpt", 2, 55},     {"step.cell", 4},
    {"kernel.matmul", 0.9, 80}, {"linalg.solve6", 3}, {"linalg.cholesky6", 3},
};

inline constexpr double any_kernel = 0.9;
inline constexpr std::string_view kernel_mean = "kernels, geometric mean";

inline Speed speed(std::string_view workload, const Options& options) {
  if (options.device != "cpu") return {workload, workload.starts_with("step.") ? 1.5 : 0};
  if (options.threads != 2 || !options.isa.empty()) return {workload, 1};
  for (const Speed& target : on_two_threads) {
    if (target.workload == workload) return target;
  }
  if (workload.starts_with("linalg.")) return {workload, 1};
  return {workload, workload == kernel_mean ? 1.8 : any_kernel};
}

inline constexpr double times_less_memory = 1;
inline constexpr double times_faster_from_python = 3;
inline constexpr double slowdown_when_busy = 2.5;

inline constexpr double times_faster_to_compile = 10;
inline constexpr double times_faster_to_run = 10;
inline constexpr double times_less_memory_to_run = 4;
inline constexpr double library_megabytes = 12;
inline constexpr double clean_build_minutes = 8;

}  // namespace bench::targets
