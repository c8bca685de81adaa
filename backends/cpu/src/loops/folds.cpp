// The folds of integers, for which the baseline lacks comparisons, and the sum of complex numbers.

#include "loops/function_loops.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class V, class... Functions>
void add_each(FunctionLoops& loops, pointwise::List<Functions...> /*folds*/) {
  ((loops.fold[pointwise::All::index_of<Functions>()] = {Fold<V, Functions>::row,
                                                         Fold<V, Functions>::columns}),
   ...);
}

/// The real parts add up in the even lanes, and the imaginary parts in the odd ones.
void sum_complex_row(void* out, const void* row, int64_t count) {
  using V = Vec<double>;
  const auto* in = static_cast<const double*>(row);
  V first = 0;
  V second = 0;
  int64_t left = 2 * count;
  for (; left >= 4 * V::lanes; left -= 4 * V::lanes, in += 4 * V::lanes) {
    first = first + (V::load(in) + V::load(in + V::lanes));
    second = second + (V::load(in + 2 * V::lanes) + V::load(in + 3 * V::lanes));
  }
  V total = first + second;
  for_each_vector<V>(left,
                     [&](int64_t i, auto... rest) { total = total + V::load(in + i, rest...); });
  double parts[2] = {};
#pragma GCC unroll 8
  for (int lane = 0; lane < V::lanes; ++lane) parts[lane % 2] += total.raw[lane];
  __builtin_memcpy(out, parts, sizeof(parts));
}

void sum_complex_columns(void* out, const void* const* rows, int row_count, int64_t width) {
  Fold<Vec<double>, pointwise::Add>::columns(out, rows, row_count, 2 * width);
}

}  // namespace

void add_fold_loops(VectorLoops& loops) {
  add_each<Vec<int32_t>>(loops.int32s, pointwise::Folds());
  add_each<Vec<int64_t>>(loops.int64s, pointwise::Folds());
  loops.complexes.fold[pointwise::All::index_of<pointwise::Add>()] = {sum_complex_row,
                                                                      sum_complex_columns};
}

}  // namespace retape::cpu_backend::RETAPE_ISA
