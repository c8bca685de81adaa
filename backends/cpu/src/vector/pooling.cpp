#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

constexpr int even_lane(int lane) { return 2 * lane; }

/// Pools neighbouring windows of one output row at once, one in each lane.
template <class T>
struct MaxPool {
  using V = Vec<T>;
  using Integer = typename V::Integer;
  using Unsigned = std::make_unsigned_t<Integer>;
  using Positions = typename V::RawInteger;

  const T* in;
  int64_t total;  ///< how many elements `in` has
  PoolAxis rows;
  PoolAxis columns;

  /// The element under one tap of each window, starting at column `x` of the row at `start`.
  V taps(int64_t start, int64_t x, int64_t count) const {
    // Within the tensor, whole vectors can be read and the lanes outside the row dropped
    // afterwards.
    if (start + x >= 0 && start + x + 2 * V::lanes <= total && columns.stride <= 2) [[likely]] {
      const V low = V::load(in + start + x);
      if (columns.stride == 1) return low;
      return low.template shuffled<even_lane>(V::load(in + start + x + V::lanes));
    }
    T values[V::lanes] = {};
    for (int lane = 0; lane < count; ++lane, x += columns.stride) {
      if (x >= 0 && x < columns.input) values[lane] = in[start + x];
    }
    return V::load(values);
  }

  // Each choice rests on one comparison: g++ 12 combines AVX-512 masks here one bit at a time.
  void windows(T* out, int32_t* positions, int64_t plane, int64_t row, int64_t column,
               int64_t count) const {
    const int64_t left = column * columns.stride - columns.padding;
    const Positions lefts =
        V::lane_numbers() * static_cast<Integer>(columns.stride) + static_cast<Integer>(left);
    const V lowest = -__builtin_inf();
    int64_t y = row * rows.stride - rows.padding;
    int64_t rows_left = rows.size;
    for (; y < 0; y += rows.dilation) --rows_left;

    // Where all are -inf, the first element inside the plane is chosen.
    Positions position = lefts;
    for (int64_t x = left; x < 0; x += columns.dilation) {
      position = position < 0 ? position + static_cast<Integer>(columns.dilation) : position;
    }
    position += static_cast<Integer>(y * columns.input);
    V best = lowest;
    for (; rows_left > 0 && y < rows.input; --rows_left, y += rows.dilation) {
      for (int64_t reach = 0; reach < columns.size * columns.dilation; reach += columns.dilation) {
        V value = taps((plane * rows.input + y) * columns.input, left + reach, count);
        const Positions xs = lefts + static_cast<Integer>(reach);
        const auto unsigned_xs = reinterpret_cast<typename RawVector<Unsigned, V::lanes>::Type>(xs);
        value = unsigned_xs < static_cast<Unsigned>(columns.input) ? value.raw : lowest.raw;
        const Positions here = xs + static_cast<Integer>(y * columns.input);
        position = (value > best).raw ? here : position;
        best = where(value > best, value, best);
        position = isnan(value).raw ? here : position;
        best = where(isnan(value), value, best);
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
