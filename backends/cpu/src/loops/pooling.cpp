#include "loops/maxima.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"
#include "loops/windows.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
Vec<T> divisor_of(const Pooling& how, const Span& ys, const Span& xs) {
  return how.divisor != 0 ? how.divisor : ys.counted * xs.counted;
}

template <class T>
[[gnu::flatten]] void average(T* out, const T* in, const Pooling& given, RowRange range) {
  using V = Vec<T>;
  const Pooling how = given;
  for_each_window(how, range, [&](int64_t at, int64_t plane, const Span& ys, const Span& xs) {
    const V divisor = divisor_of<T>(how, ys, xs);
    for_each_vector_group<V>(how.depth, [&]<int... K>(int64_t i, auto... rest) {
      V sums[sizeof...(K)] = {};
      for (int64_t y = ys.first; y < ys.end; ++y) {
        // Each row is summed apart, which keeps a large window's rounding error small.
        V parts[sizeof...(K)] = {};
        const T* tap = in + plane + (y * how.columns.input + xs.first) * how.depth + i;
        for (int64_t x = xs.first; x < xs.end; ++x, tap += how.depth) {
          const auto load = [&](int k) { return V::load(tap + k * V::lanes, rest...); };
          ((parts[K] = parts[K] + load(K)), ...);
        }
        ((sums[K] = sums[K] + parts[K]), ...);
      }
      ((sums[K] / divisor).store(out + at + i + K * V::lanes, rest...), ...);
    });
  });
}

template <class T>
[[gnu::flatten]] void average_backward(T* input_grad, const T* grad, const Pooling& given,
                                       RowRange range) {
  const Pooling how = given;
  collect_gradients(input_grad, how, range, [&](int64_t row, int64_t column, int64_t /*position*/) {
    const Vec<T> divisor = divisor_of<T>(how, how.rows.spans[row], how.columns.spans[column]);
    return [=](int64_t at, auto... rest) { return Vec<T>::load(grad + at, rest...) / divisor; };
  });
}

template <class T>
constexpr PoolLoops<T> pool_loops = {max_along_rows<T>, max_along_depth<T>, max_backward<T>,
                                     average<T>, average_backward<T>};

}  // namespace

void add_pooling_loops(VectorLoops& loops) {
  loops.floats.pooling = &pool_loops<float>;
  loops.doubles.pooling = &pool_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
