#include "peak.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

namespace bench {
namespace {

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// Enough independent chains to hide the latency of two units, and few enough for 16 registers.
constexpr int chains = 12;
constexpr int64_t rounds = 500'000;
constexpr int trials = 10;

/// Returns how many operations it did.
template <class Vector>
[[gnu::always_inline]] inline double spin() {
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  constexpr int lanes = sizeof(Vector) / sizeof(float);
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < lanes; ++lane) opaque = sum[lane];
  }
  return 2.0 * lanes * chains * rounds;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] double spin_avx512() { return spin<Floats16>(); }
[[gnu::target("avx2,fma")]] double spin_avx2() { return spin<Floats8>(); }
#endif

double spin_widest([[maybe_unused]] std::string_view isa) {
#ifdef __x86_64__
  if (isa != "baseline" && isa != "avx2" && __builtin_cpu_supports("avx512f")) return spin_avx512();
  if (isa != "baseline" && __builtin_cpu_supports("fma")) return spin_avx2();
#endif
  return spin<Floats4>();
}

/// The best of a few trials: an interruption can only lower the figure.
double peak_of_this_thread(std::string_view isa) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    const double operations = spin_widest(isa);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / time.count());
  }
  return best;
}

}  // namespace

double measure_peak(int threads, std::string_view isa) {
  std::vector<double> peaks(threads);
  std::vector<std::thread> team;
  team.reserve(threads);
  for (double& peak : peaks) team.emplace_back([&peak, isa] { peak = peak_of_this_thread(isa); });
  double total = 0;
  for (int thread = 0; thread < threads; ++thread) {
    team[thread].join();
    total += peaks[thread];
  }
  return total;
}

}  // namespace bench
