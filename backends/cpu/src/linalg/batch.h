#pragma once

#include <atomic>
#include <complex>
#include <cstdint>

#include "retape/core/threads.h"
#include "retape/kernels/linalg.h"

// Shares the matrices of a batch among threads.

namespace retape::cpu_backend {

/// Calls `body.operator()<T>()` for one of LAPACK's four dtypes.
template <class Body>
auto switch_lapack(DType dtype, const Body& body) {
  switch (dtype) {
    case float32: return body.template operator()<float>();
    case float64: return body.template operator()<double>();
    case complex64: return body.template operator()<std::complex<float>>();
    default: return body.template operator()<std::complex<double>>();
  }
}

/// Matrices that are stored by columns, or none if the tensor is absent.
template <class T>
struct Batch {
  explicit Batch(const Tensor& matrices) {
    if (!matrices.defined()) return;
    first = matrices.data_ptr<T>();
    rows = matrices.size(-2);
    columns = matrices.size(-1);
    count = matrices.numel() / size();
  }

  int64_t size() const { return rows * columns; }
  T* operator[](int64_t matrix) const { return first + matrix * size(); }

  T* first = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t count = 0;
};

/// How many items of this many multiplications a thread must get for waking it to be worthwhile.
/// The 32 stands for each item's fixed cost.
inline int64_t grain_for(double multiplications) {
  return static_cast<int64_t>(0x1p15 / (multiplications + 32)) + 1;
}

/// Keeps the failure of the earliest matrix, whichever thread meets it.
class FirstFailure {
 public:
  /// A position of zero is success.
  void note(int64_t matrix, int64_t position) {
    if (position == 0) return;
    // LAPACK reports a bad argument as a negative number.
    const uint64_t packed = static_cast<uint64_t>(matrix) << position_bits |
                            (position < 0 ? 0 : static_cast<uint64_t>(position));
    uint64_t seen = first_.load();
    while (packed < seen && !first_.compare_exchange_weak(seen, packed)) {
    }
  }

  kernels::Failure get() const {
    const uint64_t packed = first_.load();
    if (packed == none) return {};
    return {static_cast<int64_t>(packed >> position_bits),
            static_cast<int64_t>(packed % (uint64_t{1} << position_bits))};
  }

 private:
  /// That is enough bits: a square matrix with a longer side would not fit in memory, nor would
  /// more matrices than the remaining bits can count.
  static constexpr int position_bits = 22;
  static constexpr uint64_t none = ~uint64_t{0};

  std::atomic<uint64_t> first_ = none;
};

}  // namespace retape::cpu_backend
