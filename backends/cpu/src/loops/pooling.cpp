#include "loops/maxima.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"
#include "loops/windows.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
Vec<T> divisor_of(const Pooling& config, const Span& ys, const Span& xs) {
  return config.divisor != 0 ? config.divisor : ys.counted * xs.counted;
}

template <class T>
[[gnu::flatten]] void average(T* out, const T* in, const Pooling& given, RowRange range) {
  using V = Vec<T>;
  const Pooling config = given;
  for_each_window(config, range, [&](int64_t at, int64_t plane, const Span& ys, const Span& xs) {
    const V divisor = divisor_of<T>(config, ys, xs);
    for_each_vector_group<V>(config.depth, [&]<int... K>(int64_t i, auto... rest) {
      V sums[sizeof...(K)] = {};
      for (int64_t y = ys.first; y < ys.end; ++y) {
        // Each row is summed apart, which keeps a large window's rounding error small.
        V parts[sizeof...(K)] = {};
        const T* tap = in + plane + (y * config.columns.input + xs.first) * config.depth + i;
        for (int64_t x = xs.first; x < xs.end; ++x, tap += config.depth) {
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
  const Pooling config = given;
  collect_gradients(
      input_grad, config, range, [&](int64_t row, int64_t column, int64_t /*position*/) {
        const Vec<T> divisor =
            divisor_of<T>(config, config.rows.spans[row], config.columns.spans[column]);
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
