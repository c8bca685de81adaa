#pragma once

#include "grid.h"

namespace retape::gpu {

/// One team a row, for the losses or for their gradient.
template <int DType, int Backward>
struct CrossEntropy {
  using Arguments = CrossEntropyArguments;
  using T = Element<DType>;

  static bool counts(const Arguments& a, Int64 target) {
    return target != a.ignore_index && target >= 0 && target < a.classes;
  }

  static T weight(const Arguments& a, Int64 i) {
    return a.weight ? static_cast<const T*>(a.weight)[i] : T{1};
  }

  /// The sum of `term(i)` for each i below `count`, in every member.
  template <class Sum = T, class Term>
  static Sum sum(const Team& team, Int64 count, const Term& term) {
    Sum total = 0;
    for (Int64 i = team.member; i < count; i += team.size) total += term(i);
    return team.fold(total, team.size, [](Sum x, Sum y) { return x + y; });
  }

  // Computes the total weight of the targets. The grid's first team does it, which saves a separate
  // launch.
  static void weigh_rows(const Arguments& a, const Team& team) {
    if (blockIdx.x != 0) return;
    const auto total = sum<double>(team, team.number == 0 ? a.rows : 0, [&](Int64 row) {
      return counts(a, a.target[row]) ? weight(a, a.target[row]) : T{0};
    });
    if (team.slot == 0) *static_cast<T*>(a.total_weight) = static_cast<T>(total);
  }

  static void run(const Arguments& a) {
    const Team team;
    if constexpr (Backward == 0) weigh_rows(a, team);
    const auto smoothing = static_cast<T>(a.label_smoothing / static_cast<double>(a.classes));
    team.for_each_item(a.rows, [&](Int64 row, bool exists) {
      const Int64 classes = exists ? a.classes : 0;
      const T* logits = static_cast<const T*>(a.logits) + row * classes;
      T top = logits[0];
      for (Int64 i = team.member; i < classes; i += team.size) top = ::fmax(top, logits[i]);
      top = team.fold(top, team.size, [](T x, T y) { return ::fmax(x, y); });
      const T total = sum(team, classes, [&](Int64 i) { return ::exp(logits[i] - top); });
      const T log_total = ::log(total);
      const auto neg_log_prob = [&](Int64 i) { return log_total - (logits[i] - top); };
      // The term that label smoothing adds: to the loss in the forward, and to the total weight of
      // the target distribution in the backward.
      const T smoothed = smoothing == 0 ? 0 : smoothing * sum(team, classes, [&](Int64 i) {
                                                return Backward == 0
                                                           ? weight(a, i) * neg_log_prob(i)
                                                           : weight(a, i);
                                              });
      if (!exists) return;

      const Int64 target = a.target[row];
      const bool counted = counts(a, target);
      const T target_weight =
          counted ? static_cast<T>(1 - a.label_smoothing) * weight(a, target) : 0;
      T* result = static_cast<T*>(a.result);
      if constexpr (Backward == 0) {
        if (team.member != 0) return;
        if (!counted && target != a.ignore_index)
          report(a.fault, {Fault::none, a.op, 0, row, classes, Fault::bad_target}, target);
        result[row] = counted ? target_weight * neg_log_prob(target) + smoothed : 0;
      } else {
        const T grad = static_cast<const T*>(a.grad)[row * a.grad_stride];
        for (Int64 i = team.member; i < classes; i += team.size) {
          const T predicted = (target_weight + smoothed) * (::exp(logits[i] - top) / total);
          const T wanted = (i == target ? target_weight : 0) + smoothing * weight(a, i);
          result[row * classes + i] = counted ? grad * (predicted - wanted) : 0;
        }
      }
    });
  }
};

}  // namespace retape::gpu
