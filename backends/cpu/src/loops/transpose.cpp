#include "loops/simd/square.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
[[gnu::flatten]] void transpose_lines(T* out, int64_t out_stride, const MatrixLines<T>& lines) {
  using V = Vec<T>;
  const auto load = [in = lines.first, stride = lines.stride](int64_t row, int64_t column,
                                                              auto... rest) {
    return V::load(in + row * stride + column, rest...);
  };
  const auto store = [=](int64_t row, int64_t column, V v, auto... rest) {
    v.store(out + row * out_stride + column, rest...);
  };
  for_each_transposed<V>(lines.count, lines.length, load, store);
}

}  // namespace

void add_transpose_loops(VectorLoops& loops) {
  loops.floats.transpose = transpose_lines<float>;
  loops.doubles.transpose = transpose_lines<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
