#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>

// What the simulator has counted, for the tests and benchmarks that run on it.

namespace simulator {

/// Totals since the process started. Bytes are counted when the work runs, so wait for it first.
struct Counts {
  /// The calls that queued work: a kernel, a copy, a library's routine or a whole graph. A real
  /// library may turn one call into several kernels.
  int64_t launches = 0;
  /// What own kernels read from and wrote to a card's memory, as if it had no cache.
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t accesses = 0;  ///< the loads and stores that moved those bytes
  /// The plans built for cuDNN's graphs, each of which takes a card about half a second.
  int64_t plans = 0;
  int64_t graphs = 0;  ///< the launches that were whole graphs
  int64_t captures = 0;
};

/// The counts so far, or nothing in a process that does not run on the simulator.
inline std::optional<Counts> read_counts() {
  const auto* counts = static_cast<const Counts*>(dlsym(RTLD_DEFAULT, "simulator_counts"));
  return counts ? std::optional(*counts) : std::nullopt;
}

}  // namespace simulator

extern "C" [[gnu::visibility("default")]] simulator::Counts simulator_counts;
