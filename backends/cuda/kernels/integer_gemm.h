#pragma once

#include "grid.h"

namespace retape::gpu {

template <int DType>
struct IntegerGemm {
  using Arguments = GemmArguments;
  using T = Element<DType>;

  static void run(const Arguments& g) {
    for_each_index(g.count, [&](Int64 i) {
      const Int64 batch = i / g.columns / g.rows;
      const auto at = [&](const Arguments::Matrices& m, Int64 y, Int64 x) -> Uint64 {
        return static_cast<const T*>(
            m.data)[batch * m.batch_stride + y * m.row_stride + x * m.column_stride];
      };
      const Int64 row = i / g.columns % g.rows;
      const Int64 column = i % g.columns;
      Uint64 total = g.bias.data ? at(g.bias, 0, column) : 0;
      for (Int64 k = 0; k < g.inner; ++k) total += at(g.a, row, k) * at(g.b, k, column);
      static_cast<T*>(g.result)[i] = static_cast<T>(total);
    });
  }
};

}  // namespace retape::gpu
