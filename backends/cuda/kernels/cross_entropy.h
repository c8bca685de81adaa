#pragma once

#include "grid.h"

namespace retape::gpu {

/// One team a row, for the losses or for their gradient.
template <int DType, int Backward>
struct CrossEntropy {
  using Arguments = CrossEntropyArguments;
  using T = Element<DType>;

  // The first team counts, which spares a launch.
  static void count_rows(const Arguments& a, const Team& team) {
    if (blockIdx.x != 0) return;
    Int64 count = 0;
    for (Int64 row = team.member; team.number == 0 && row < a.rows; row += team.size) {
      count += a.target[row] != a.ignore_index ? 1 : 0;
    }
    count = team.fold(count, team.size, [](Int64 x, Int64 y) { return x + y; });
    if (team.slot == 0) *static_cast<T*>(a.count) = static_cast<T>(count);
  }

  static void run(const Arguments& a) {
    const Team team;
    if constexpr (Backward == 0) count_rows(a, team);
    team.for_each_item(a.rows, [&](Int64 row, bool exists) {
      const Int64 classes = exists ? a.classes : 0;
      const T* logits = static_cast<const T*>(a.logits) + row * classes;
      T top = logits[0];
      for (Int64 i = team.member; i < classes; i += team.size) top = ::fmax(top, logits[i]);
      top = team.fold(top, team.size, [](T x, T y) { return ::fmax(x, y); });
      T total = 0;
      for (Int64 i = team.member; i < classes; i += team.size) total += ::exp(logits[i] - top);
      total = team.fold(total, team.size, [](T x, T y) { return x + y; });
      if (!exists) return;

      const Int64 target = a.target[row];
      const bool ignored = target == a.ignore_index;
      const bool counts = !ignored && target >= 0 && target < classes;
      T* result = static_cast<T*>(a.result);
      if constexpr (Backward == 0) {
        if (team.member != 0) return;
        if (!ignored && !counts)
          report(a.fault, {Fault::none, a.op, 0, row, classes, true}, target);
        result[row] = counts ? ::log(total) - (logits[target] - top) : 0;
      } else {
        const T grad = static_cast<const T*>(a.grad)[row * a.grad_stride];
        for (Int64 i = team.member; i < classes; i += team.size) {
          const T share = ::exp(logits[i] - top) / total;
          result[row * classes + i] = counts ? grad * (i == target ? share - 1 : share) : 0;
        }
      }
    });
  }
};

}  // namespace retape::gpu
