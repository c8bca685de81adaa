#pragma once

#include <omp.h>

#include <cstdint>

#include "retape/core/threads.h"

// How many threads a product gets, and how the libraries are told.

namespace retape::cpu_backend {

/// Returns 1 for a small product, for which waking more threads would cost what they save.
inline int threads_for(double multiplications) {
  return multiplications < 0x1p18 ? 1 : detail::available_threads();
}

/// Sets OpenMP's thread count, which oneDNN and OpenBLAS read, until the end of the scope. The
/// setting belongs to the host program, so it is restored afterwards.
class [[nodiscard]] TeamSize {
 public:
  explicit TeamSize(int threads)
      : previous_(omp_get_max_threads()),
        is_changed_(threads != previous_),
        was_dynamic_(threads > 1 && omp_get_dynamic() != 0) {
    if (is_changed_) omp_set_num_threads(threads);
    // oneDNN splits its work beforehand, and hangs or leaves some undone if it gets fewer threads.
    if (was_dynamic_) omp_set_dynamic(0);
  }
  TeamSize(const TeamSize&) = delete;
  TeamSize& operator=(const TeamSize&) = delete;
  ~TeamSize() {
    if (is_changed_) omp_set_num_threads(previous_);
    if (was_dynamic_) omp_set_dynamic(1);
  }

 private:
  int previous_;
  bool is_changed_;
  bool was_dynamic_;
};

/// Whether giving each thread whole items leaves none of them idle for long.
inline bool shares_evenly(int64_t count, int threads) {
  return count % threads == 0 || count >= int64_t{8} * threads;
}

/// Splits `count` items into even shares and calls `body(share, first, last)` for each, in
/// parallel. The split does not depend on how many threads run, so sums by share are repeatable.
template <class Body>
void for_each_share(int64_t shares, int64_t count, const Body& body) {
  parallel_for(shares, 1, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      body(share, count * share / shares, count * (share + 1) / shares);
    }
  });
}

template <class T>
void add_into(T* sum, const T* term, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sum[i] += term[i];
}

}  // namespace retape::cpu_backend
