#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

constexpr int even_lane(int lane) { return 2 * lane; }

/// Pools neighbouring windows of one output row at once, one in each lane.
template <class T>
struct MaxPool {
  using V = Vec<T>;
  using Integer = typename V::Integer;
  using Positions = typename V::RawInteger;

  const T* in;
  int64_t total;  ///< how many elements `in` has
  PoolAxis rows;
  PoolAxis columns;

  // Lanes outside the row are masked later, so within the tensor whole vectors can be read.
  V taps(int64_t start, typename V::Mask inside) const {
    if (start >= 0 && start + 2 * V::lanes <= total && columns.stride <= 2) [[likely]] {
      const V low = V::load(in + start);
      if (columns.stride == 1) return low;
      return low.template shuffled<even_lane>(V::load(in + start + V::lanes));
    }
    V values = 0;
    for (int lane = 0; lane < V::lanes; ++lane) {
      if (inside.raw[lane] != 0) values.raw[lane] = in[start + lane * columns.stride];
    }
    return values;
  }

  void windows(T* out, int32_t* positions, int64_t plane, int64_t row, int64_t column,
               int64_t count) const {
    const int64_t left = column * columns.stride - columns.padding;
    const Positions spread = V::lane_numbers() * static_cast<Integer>(columns.stride);
    const auto used = V::below(count);
    V best = 0;
    Positions position = Positions{} - 1;
    for (int64_t i = 0; i < rows.size; ++i) {
      const int64_t y = row * rows.stride - rows.padding + i * rows.dilation;
      if (y < 0 || y >= rows.input) continue;
      for (int64_t j = 0; j < columns.size; ++j) {
        const int64_t x = left + j * columns.dilation;
        const Positions xs = spread + static_cast<Integer>(x);
        const typename V::Mask inside{used.raw & (xs >= 0) &
                                      (xs < static_cast<Integer>(columns.input))};
        const V value = taps((plane * rows.input + y) * columns.input + x, inside);
        const Positions wins = inside.raw & (((value > best) | isnan(value)).raw | (position < 0));
        best = wins ? value.raw : best.raw;
        position = wins ? xs + static_cast<Integer>(y * columns.input) : position;
      }
    }
    best.store(out, count);
    if constexpr (sizeof(T) == sizeof(int32_t)) {
      Vec<int32_t>(position).store(positions, count);
    } else {
      for (int lane = 0; lane < count; ++lane)
        positions[lane] = static_cast<int32_t>(position[lane]);
    }
  }

  [[gnu::flatten]] static void run(T* out, int32_t* positions, const T* in, int64_t planes,
                                   const PoolAxis& rows, const PoolAxis& columns) {
    const MaxPool pool{in, planes * rows.input * columns.input, rows, columns};
    const int64_t width = columns.output;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t row = 0; row < pool.rows.output; ++row, out += width, positions += width) {
        for (int64_t i = 0; i < width; i += V::lanes) {
          pool.windows(out + i, positions + i, plane, row, i,
                       width - i < V::lanes ? width - i : V::lanes);
        }
      }
    }
  }
};

}  // namespace

void add_pooling_loops(VectorLoops& loops) {
  loops.floats.max_pool = MaxPool<float>::run;
  loops.doubles.max_pool = MaxPool<double>::run;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
