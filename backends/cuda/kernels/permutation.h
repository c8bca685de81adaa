#pragma once

#include "grid.h"
#include "permutation_arguments.h"

namespace retape::gpu {

/// A thread for each matrix, since each swap depends on those before it.
template <int DType>
struct Permutation {
  using Arguments = PermutationArguments;

  static void run(const Arguments& g) {
    for_each_index(g.count, [&](Int64 number) {
      Int64* const order = static_cast<Int64*>(g.order) + number * g.rows;
      for (Int64 row = 0; row < g.rows; ++row) order[row] = row;
      for (Int64 step = 0; step < g.swaps; ++step) {
        const Int64 row = g.inverse ? g.swaps - 1 - step : step;
        const Int64 other = Int64{g.pivots[number * g.swaps + row]} - 1;
        if (other < 0 || other >= g.rows) continue;
        const Int64 held = order[row];
        order[row] = order[other];
        order[other] = held;
      }
    });
  }
};

}  // namespace retape::gpu
