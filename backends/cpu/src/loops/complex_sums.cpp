// The sum of complex numbers, as that of their parts.

#include "loops/function_loops.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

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

void add_complex_sum_loops(VectorLoops& loops) {
  loops.complexes.fold[pointwise::All::index_of<pointwise::Add>()] = {sum_complex_row,
                                                                      sum_complex_columns};
}

}  // namespace retape::cpu_backend::RETAPE_ISA
