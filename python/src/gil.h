#pragma once

#include "errors.h"
#include "retape/core/tensor.h"

namespace retape::python {

/// A bound on the work of a call, from its arguments alone. Operands of different shapes multiply,
/// as they do in a broadcast or a product.
class Work {
 public:
  void add(const Tensor& tensor) {
    if (!tensor.defined() || (last_ && *last_ == tensor.shape())) return;
    last_ = &tensor.shape();
    multiply(tensor.numel());
  }
  void add(const Shape& sizes) {
    for (const int64_t size : sizes) multiply(size);
  }

  /// Below this an op takes microseconds, while getting the GIL back from a busy thread takes
  /// Python's whole switch interval.
  bool is_long() const { return elements_ >= 1 << 14; }

 private:
  void multiply(int64_t count) {
    if (count > 1) elements_ *= static_cast<double>(count);
  }

  double elements_ = 1;
  const Shape* last_ = nullptr;
};

/// Lets other Python threads run until the end of the scope, if `release`.
class WithoutGil {
 public:
  explicit WithoutGil(bool release) : state_(release ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    if (state_) reacquire(state_);
  }

 private:
  static void reacquire(PyThreadState* state) noexcept;

  PyThreadState* state_;
};

inline bool is_large(const Tensor& tensor) {
  Work work;
  work.add(tensor);
  return work.is_long();
}

}  // namespace retape::python
