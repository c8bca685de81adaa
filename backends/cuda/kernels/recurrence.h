#pragma once

#include "functions.h"
#include "grid.h"
#include "retape/recurrence/cells.h"

namespace retape::gpu {

/// The cells of one step, with a thread for each hidden unit of each sample.
template <int DType, int Cell, int IsForward>
struct RecurrentStep {
  using Arguments = recurrence::Step;
  using T = Element<DType>;
  static constexpr auto cell = static_cast<recurrence::Cell>(Cell);

  struct At : recurrence::Unit<cell, T> {
    Value<T> load(recurrence::Buffer buffer, int gate = 0) const {
      return *this->address(buffer, gate);
    }
    void store(recurrence::Buffer buffer, Value<T> value, int gate = 0) const {
      *this->address(buffer, gate) = value.raw;
    }
    static Value<T> sigmoid(Value<T> x) { return pointwise::Sigmoid::value(x); }
    static Value<T> relu(Value<T> x) { return pointwise::Relu::value(x); }
  };

  static void run(const Arguments& step) {
    for_each_index(step.batch * step.hidden, [&](Int64 i) {
      const At at{{step, i / step.hidden, i % step.hidden}};
      if constexpr (IsForward != 0) {
        recurrence::forward<cell>(at);
      } else {
        recurrence::backward<cell>(at);
      }
    });
  }
};

}  // namespace retape::gpu
