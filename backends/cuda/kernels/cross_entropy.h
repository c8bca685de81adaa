#pragma once

#include "softmax.h"

namespace retape::gpu {

/// One team a row, for the losses or for their gradient.
template <int DType, int Backward>
struct CrossEntropy {
  using Arguments = CrossEntropyArguments;
  using T = Element<DType>;
  using Values = typename Row<DType>::Values;
  using Part = typename Row<DType>::Part;

  static bool counts(const Arguments& a, Int64 target) {
    return target != a.ignore_index && target >= 0 && target < a.classes;
  }

  static T weight(const Arguments& a, Int64 row, Int64 target) {
    if (!counts(a, target)) return 0;
    return a.weight ? static_cast<const T*>(a.weight)[row * a.weight_row_stride + target] : T{1};
  }

  static Values weights(const Arguments& a, Int64 row, const Part& part) {
    if (!a.weight) return Values::filled(1);
    return Values::load(static_cast<const T*>(a.weight) + row * a.weight_row_stride + part.first,
                        part.count);
  }

  /// The first blocks each sum the weights of some rows' targets, which saves a launch.
  static void weigh_rows(const Arguments& a) {
    const Team block = Team::of_size(static_cast<int>(blockDim.x * blockDim.y));
    const Int64 sums = (a.rows + Arguments::weighed_rows - 1) / Arguments::weighed_rows;
    block.for_each_item(sums, [&](Int64 number, bool /*exists*/) {
      const Int64 first = number * Arguments::weighed_rows;
      const Int64 end = smaller(first + Arguments::weighed_rows, a.rows);
      double total = 0;
      for (Int64 row = first + block.member; row < end; row += block.size) {
        total += weight(a, row, a.target[row]);
      }
      total = block.sum(total);
      if (block.member == 0) static_cast<T*>(a.total_weights)[number] = static_cast<T>(total);
    });
  }

  static void run(const Arguments& a) {
    if constexpr (Backward == 0) weigh_rows(a);
    const Team team;
    const auto smoothing = static_cast<T>(a.smoothing_per_class);
    team.for_each_item(a.rows, [&](Int64 number, bool exists) {
      const Row<DType> row(team, number, exists ? a.classes : 0, a.logits);
      const Int64 target = exists ? a.target[number] : a.ignore_index;
      const bool counted = counts(a, target);
      const T target_weight = static_cast<T>(a.target_share) * weight(a, number, target);
      const Exponentials<DType> sums(row);
      const T log_total = ::log(sums.total);
      // A class without weight adds nothing, even if its logarithm is infinite.
      const auto loss_of = [&](T share, T logit) -> T {
        return share == 0 ? 0 : share * (log_total - (logit - sums.top));
      };

      // The term that label smoothing adds: to the loss in the forward, and to the total weight of
      // the target distribution in the backward.
      const auto smoothed_terms = [&](const Part& part) {
        const Values w = weights(a, number, part);
        return Values::of([&](int lane) {
          const T share = smoothing * w[lane];
          return Backward != 0 ? share : loss_of(share, part.loaded[0][lane]);
        });
      };
      const T smoothed = smoothing == 0 ? 0 : row.sum(smoothed_terms);
      if (!exists) return;

      if constexpr (Backward == 0) {
        if (team.member != 0) return;
        if (!counted && target != a.ignore_index)
          report(a.fault, {Fault::none, a.op, 0, number, a.classes, Fault::bad_target}, target);
        const T* logits = static_cast<const T*>(a.logits) + number * a.classes;
        static_cast<T*>(a.result)[number] =
            counted ? loss_of(target_weight, logits[target]) + smoothed : 0;
      } else {
        const T grad = static_cast<const T*>(a.grad)[number * a.grad_stride];
        const T total_weight = target_weight + smoothed;
        const T scale = total_weight / sums.total;
        row.write(a.result, [&](const Part& part) {
          const Values w = smoothing == 0 ? Values{} : weights(a, number, part);
          return Values::of([&](int lane) -> T {
            const T predicted =
                total_weight == 0 ? 0 : scale * ::exp(part.loaded[0][lane] - sums.top);
            const T wanted =
                (part.first + lane == target ? target_weight : 0) + smoothing * w[lane];
            return counted ? grad * (predicted - wanted) : 0;
          });
        });
      }
    });
  }
};

}  // namespace retape::gpu
