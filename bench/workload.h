#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

// What the timing loop knows of a workload, free of either library's headers.

namespace bench {

/// A workload that is set up and ready to be repeated.
struct Job {
  std::function<void()> run;
  /// Runs it afresh and sums the result up in one number, on which both libraries must agree.
  std::function<double()> check;
  double tolerance = 1e-3;  ///< of that agreement, relative
  /// The arithmetic of the products in one run, once it has run. Zero where they do not matter.
  std::function<double()> flops = [] { return 0.0; };
  double moved = 0;  ///< the bytes that a run must read and write, where they bound its time
  double ops = 0;    ///< that a run records, where the tape is what is measured
  /// Of a compiled job: whether a run has been replayed yet. Throws if one ran eagerly.
  std::function<bool()> has_replayed = {};
};

/// One that is called "step.cnn/odd" is a variant of "step.cnn".
struct Workload {
  std::string name;
  std::function<Job()> set_up;
};

/// The built-in recurrent layers that are timed.
enum class Recurrent : uint8_t { lstm, gru };

std::vector<Workload> workloads();

/// Sets the thread count and makes one tensor, which leaves the library loaded and idle.
void start_library(int threads);

/// Where the workloads' tensors are, which the environment's BENCH_DEVICE says.
inline std::string device_name() {
  const char* name = std::getenv("BENCH_DEVICE");
  return name ? name : "cpu";
}

/// The environment's BENCH_COMPILED is 1 to compile the workloads, and 0 to run them eagerly for
/// comparison.
inline bool is_compared_with_compiled() { return std::getenv("BENCH_COMPILED") != nullptr; }
inline bool is_compiled() {
  const char* value = std::getenv("BENCH_COMPILED");
  return value && *value == '1';
}

/// The environment's BENCH_TANGENT is 1 to time a net's forward pass with its tangent by the input
/// in place of a training step, and 0 to time that pass alone.
inline bool is_forward_only() { return std::getenv("BENCH_TANGENT") != nullptr; }
inline bool has_tangent() {
  const char* value = std::getenv("BENCH_TANGENT");
  return value && *value == '1';
}

/// Waits for the work that is queued on a card.
void finish();

}  // namespace bench
